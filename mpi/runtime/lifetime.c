#include "runtime/lifetime.h"

#include <stdlib.h>
#include <unistd.h>

#include "comm/group.h"
#include "datatype/op.h"
#include "p2p/bsend.h"
#include "p2p/farewell.h"
#include "p2p/match.h"
#include "rma/win.h"
#include "runtime/engine.h"
#include "runtime/error.h"
#include "runtime/job.h"
#include "runtime/settings.h"

static enum { JOB_UNBORN, JOB_FAILED, JOB_LIVE, JOB_FINISHED, JOB_RESUMED, JOB_STOPPED } job_state;
static int users;
static bool exiting;
static pid_t job_process;     /* its forked children are not ranks */
static pid_t session_process; /* 0 until there has been a session */

/* If some rank has no route, a later session fails in the same way. */
static int resume_job(void)
{
    if (getpid() != job_process)
        return error_raise(MPI_ERR_OTHER, "this process is a fork of a rank, and cannot use MPI");
    job_state = JOB_RESUMED;
    return job_resume();
}

static int start_job(void)
{
    if (job_state == JOB_LIVE)
        return MPI_SUCCESS;
    if (job_state == JOB_FAILED)
        return error_raise(MPI_ERR_OTHER, "MPI has failed to start before, and cannot try again");
    if (job_state == JOB_STOPPED)
        return error_raise(MPI_ERR_OTHER, "the process is exiting, and has left its job");
    if (job_state != JOB_UNBORN)
        return resume_job();
    job_process = getpid();
    int error = job_start();
    job_state = error ? JOB_FAILED : JOB_LIVE;
    return error;
}

static int join(void)
{
    int error;
    if (!users && ((error = start_job()) || (error = datatypes_start()) || (error = ops_start())))
        return error;
    groups_start();
    engine.running = true;
    users++;
    return MPI_SUCCESS;
}

/* The caller is inside the engine, and must own the lock from now on. */
static void start_locking(void)
{
    if (engine_is_threaded())
        return;
    engine_add_duties(DUTY_LOCK);
    engine_enter();
}

int lifetime_join_world(bool threaded)
{
    int error = join();
    if (!error && !threaded && !session_process)
        engine_drop_duties(DUTY_LOCK);
    return error;
}

static void take_leave(void)
{
    wins_give_back_locks();
    farewell_begin();
}

static void finish_job(void)
{
    take_leave();
    job_finish();
    job_state = JOB_FINISHED;
}

/* A session that is still open may yet be finalized by an exit handler of the program's, which
 * then ends the job. If none does, the launcher reports the early exit. */
static void finish_job_at_exit(void)
{
    if (getpid() != session_process)
        return;
    engine_enter();
    exiting = true;
    if (!users && job_state == JOB_LIVE)
        finish_job();
    engine_leave();
}

int lifetime_join_session(void)
{
    start_locking();
    if (!session_process && atexit(finish_job_at_exit) != 0)
        return error_raise(MPI_ERR_NO_MEM, "cannot register an exit handler");
    session_process = getpid();
    return join();
}

/* So that a late call on what the program never freed is an error, and touches no route. */
static void invalidate_handles(void)
{
    const enum kind kinds[] = {KIND_COMM,    KIND_FILE,    KIND_GROUP,
                               KIND_MESSAGE, KIND_REQUEST, KIND_WIN};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        for (uint32_t id = 0; id < object_pools[kinds[i]].used; id++) {
            struct object *object = object_at(kinds[i], id);
            if (!handle_is_predefined(object->handle))
                object->handle = 0;
        }
    }
}

static bool is_last_user(void)
{
    return job_state == JOB_LIVE && users == 1 && (!session_process || exiting);
}

void lifetime_stop_calling(void)
{
    if (is_last_user())
        take_leave();
}

void lifetime_leave(void)
{
    if (users == 1)
        bsend_finish();
    if (is_last_user())
        finish_job();
    else if (users == 1)
        job_drain();
    if (--users)
        return;
    invalidate_handles();
    object_withdraw_predefined(KIND_GROUP);
    ops_finish();
    datatypes_finish();
    engine.running = false;
    start_locking();
}

/* Never waits for the lock, whose holder may be this thread, or one that a fork left behind. */
void lifetime_run_if_idle(void (*release)(void))
{
    if (!engine_is_threaded() || !engine_try_lock())
        return;
    /* Here rather than in an exit handler, since any of those may still start a session. */
    if (!users && (job_state == JOB_FINISHED || job_state == JOB_RESUMED) &&
        getpid() == job_process) {
        job_state = JOB_STOPPED;
        job_stop();
    }
    if (!users && (job_state == JOB_UNBORN || job_state == JOB_STOPPED) && threadsafe_try_enter()) {
        release();
        threadsafe_leave();
    }
    engine_leave_idle();
}

RELEASE_AT_EXIT(match_shrink)
RELEASE_AT_EXIT(settings_unload)

const char *thread_level_name(int level)
{
    return level == MPI_THREAD_SINGLE       ? "MPI_THREAD_SINGLE"
           : level == MPI_THREAD_FUNNELED   ? "MPI_THREAD_FUNNELED"
           : level == MPI_THREAD_SERIALIZED ? "MPI_THREAD_SERIALIZED"
           : level == MPI_THREAD_MULTIPLE   ? "MPI_THREAD_MULTIPLE"
                                            : NULL;
}
