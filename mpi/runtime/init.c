/* The world model: MPI_Init, MPI_Finalize and MPI_Abort. */
#include <pthread.h>
#include <stdio.h>

#include "calls/environment.h"
#include "comm/comm.h"
#include "p2p/bsend.h"
#include "pmi/pmi.h"
#include "runtime/check.h"
#include "runtime/environment.h"
#include "runtime/job.h"
#include "runtime/lifetime.h"
#include "stuck/leftovers.h"

/* Atomic because any thread may ask, at every thread level. */
static _Atomic enum { WORLD_UNBORN, WORLD_LIVE, WORLD_ENDING, WORLD_OVER } world_state;
static _Atomic int thread_level = MPI_THREAD_MULTIPLE; /* as sessions have it */
static pthread_t main_thread;

int kith_init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (world_state == WORLD_OVER)
        return error_raise(MPI_ERR_OTHER, "MPI has been finalized, and cannot be initialized "
                                          "again; use sessions for that");
    if (world_state != WORLD_UNBORN)
        return error_raise(MPI_ERR_OTHER, "MPI is already initialized; ask MPI_Initialized first");
    const char *level = thread_level_name(required);
    if (!level)
        return error_raise(MPI_ERR_ARG, "required is %d, which is not a thread level", required);

    int error;
    if ((error = lifetime_join_world(required == MPI_THREAD_MULTIPLE)) ||
        (error = environment_describe(argc ? *argc : 0, argv ? *argv : NULL, level)) ||
        (error = comms_start()))
        return error;
    main_thread = pthread_self();
    thread_level = required;
    *provided = required;
    world_state = WORLD_LIVE;
    return MPI_SUCCESS;
}

int kith_init(int *argc, char ***argv)
{
    int provided;
    return kith_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int kith_finalize(void)
{
    if (world_state == WORLD_UNBORN)
        return error_raise(MPI_ERR_OTHER, "MPI is not initialized; call MPI_Init first");
    if (world_state != WORLD_LIVE)
        return error_raise(MPI_ERR_OTHER, "MPI_Finalize has already been called");
    world_state = WORLD_ENDING;
    int error = comms_delete_attributes();
    if (error) {
        world_state = WORLD_LIVE;
        return error;
    }
    lifetime_stop_calling();
    leftovers_finish(NULL);
    bsend_finish();
    comms_finish();
    lifetime_leave();
    world_state = WORLD_OVER;
    return MPI_SUCCESS;
}

int kith_initialized(int *flag)
{
    *flag = world_state != WORLD_UNBORN;
    return MPI_SUCCESS;
}

int kith_finalized(int *flag)
{
    *flag = world_state == WORLD_OVER;
    return MPI_SUCCESS;
}

int kith_query_thread(int *provided)
{
    *provided = thread_level;
    return MPI_SUCCESS;
}

int kith_is_thread_main(int *flag)
{
    *flag = world_state != WORLD_UNBORN && pthread_equal(pthread_self(), main_thread);
    return MPI_SUCCESS;
}

/* Takes no lock and checks nothing, so that it works from any state. It ends the whole job. */
int kith_abort(MPI_Comm comm, int errorcode)
{
    (void)comm;
    fflush(NULL);
    if (job.size)
        fprintf(stderr, "kith: rank %d called MPI_Abort with code %d\n", job.rank, errorcode);
    else
        fprintf(stderr, "kith: MPI_Abort was called with code %d before MPI_Init\n", errorcode);
    fflush(stderr);
    pmi_abort(errorcode);
}
