#include "runtime/session.h"

#include "calls/session.h"
#include "p2p/bsend.h"
#include "runtime/check.h"
#include "runtime/errhandler.h"
#include "runtime/job.h"
#include "runtime/lifetime.h"
#include "runtime/text.h"
#include "stuck/leftovers.h"

static int check_thread_level(const char *asked)
{
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                          MPI_THREAD_MULTIPLE};
    if (!asked)
        return MPI_SUCCESS;
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++)
        if (text_is(asked, thread_level_name(levels[i])))
            return MPI_SUCCESS;
    return error_raise(MPI_ERR_INFO_VALUE,
                       "thread_level is '%s', which is not a level such as MPI_THREAD_MULTIPLE",
                       asked);
}

/* Every session is granted the highest thread level, since any thread may start another. */
static int grant_hints(const struct info *asked, struct info **granted)
{
    struct info *hints;
    int error;
    if ((error = check_thread_level(info_get(asked, "thread_level"))) ||
        (error = info_new(NULL, &hints)))
        return error;
    if (!(error = info_set(hints, "thread_level", thread_level_name(MPI_THREAD_MULTIPLE))))
        error = memory_kinds_grant(asked, hints);
    return info_deliver(error, hints, granted);
}

static int session_new(const struct info *asked, struct errhandler *errhandler, MPI_Session *handle)
{
    struct session *session = object_new(KIND_SESSION, sizeof *session);
    if (!session)
        return error_no_memory(sizeof *session);
    int error;
    if ((error = errhandler_set(KIND_SESSION, &session->scope, errhandler)) ||
        (error = grant_hints(asked, &session->hints)) || (error = lifetime_join_session()))
        session_release(session);
    else
        *handle = (MPI_Session)session->scope.object.handle;
    return error;
}

int kith_session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    struct error_scope scope = {.object.handle = (intptr_t)MPI_SESSION_NULL};
    struct info *asked;
    int error = errhandler_borrow(KIND_SESSION, errhandler, &scope);
    if (error)
        return error;
    if ((error = info_copy_hints(info, &asked)) || (error = check_pointer(session, "session")) ||
        (error = session_new(asked, scope.errhandler, session)))
        error_blame(KIND_SESSION, &scope);
    info_free(asked);
    return error;
}

int kith_session_finalize(struct session **session)
{
    leftovers_finish(*session);
    bsend_close(&(*session)->buffer);
    (*session)->scope.object.handle = 0; /* groups may hold the object for longer */
    session_release(*session);
    *session = NULL;
    lifetime_leave();
    return MPI_SUCCESS;
}

int kith_session_get_info(struct session *session, struct info **info_used)
{
    return info_new(session->hints, info_used);
}

#ifdef ABI_HAS_OPEN_MPI_EXTENSIONS
/* Only Open MPI has this. A session's hints are fixed when it starts, so all are passed over. */
int kith_session_set_info(struct session *session, struct info *info)
{
    (void)session, (void)info;
    return MPI_SUCCESS;
}
#endif

enum { PSET_WORLD, PSET_SELF, PSETS };

static struct pset pset_at(int index)
{
    return index == PSET_WORLD ? (struct pset){"mpi://WORLD", 0, job.size}
                               : (struct pset){"mpi://SELF", job.rank, 1};
}

bool pset_find(const char *name, struct pset *pset)
{
    for (int index = 0; index < PSETS; index++) {
        if (text_is(name, pset_at(index).name)) {
            *pset = pset_at(index);
            return true;
        }
    }
    return false;
}

static int check_pset(const char *name, struct pset *pset)
{
    if (pset_find(name, pset))
        return MPI_SUCCESS;
    return error_raise(MPI_ERR_ARG, "pset_name is \"%.80s\", but the process sets are %s and %s",
                       name, pset_at(PSET_WORLD).name, pset_at(PSET_SELF).name);
}

int kith_session_get_num_psets(struct session *session, struct info *info, int *npset_names)
{
    (void)session, (void)info;
    *npset_names = PSETS;
    return MPI_SUCCESS;
}

int kith_session_get_nth_pset(struct session *session, struct info *info, int n, int *pset_len,
                              char *pset_name)
{
    (void)session, (void)info;
    if (n < 0 || n >= PSETS)
        return error_raise(MPI_ERR_ARG, "n is %d, but there are %d process sets", n, PSETS);
    int error;
    if ((error = check_length(*pset_len, "pset_len")) ||
        (error = check_present(pset_name || *pset_len == 0, "pset_name")))
        return error;
    text_return(pset_at(n).name, pset_name, pset_len);
    return MPI_SUCCESS;
}

int kith_session_get_pset_info(struct session *session, const char *pset_name, struct info **info)
{
    (void)session;
    struct pset pset;
    struct info *made;
    int error;
    if ((error = check_pset(pset_name, &pset)) || (error = info_new(NULL, &made)))
        return error;
    return info_deliver(info_set_number(made, "mpi_size", pset.size), made, info);
}

int kith_group_from_session_pset(struct session *session, const char *pset_name,
                                 struct group **newgroup)
{
    struct pset pset;
    struct group *group;
    int error;
    if ((error = check_pset(pset_name, &pset)) ||
        (error = group_new(session, job.peers + pset.first, pset.size, &group)))
        return error;
    *newgroup = group_for_user(group);
    group_release(group);
    return MPI_SUCCESS;
}

int kith_session_create_errhandler(MPI_Session_errhandler_function *session_errhandler_fn,
                                   struct errhandler **errhandler)
{
    return errhandler_create(KIND_SESSION, (errhandler_function *)session_errhandler_fn,
                             errhandler);
}

int kith_session_set_errhandler(struct session *session, struct errhandler *errhandler)
{
    return errhandler_set(KIND_SESSION, &session->scope, errhandler);
}

int kith_session_get_errhandler(struct session *session, struct errhandler **errhandler)
{
    *errhandler = errhandler_get(&session->scope);
    return MPI_SUCCESS;
}

int kith_session_call_errhandler(struct session *session, int errorcode)
{
    return errhandler_call(KIND_SESSION, &session->scope, errorcode, "MPI_Session_call_errhandler");
}

struct bsend_buffer *session_buffer_of(const struct comm *comm)
{
    return comm->group->session ? comm->group->session->buffer : NULL;
}

int kith_session_attach_buffer(struct session *session, void *buffer, MPI_Count size)
{
    return bsend_attach(&session->buffer, buffer, size);
}

int kith_session_detach_buffer(struct session *session, void *buffer_addr, MPI_Count *size)
{
    return bsend_detach(&session->buffer, buffer_addr, size);
}

int kith_session_flush_buffer(struct session *session)
{
    return bsend_flush(session->buffer);
}

int kith_session_iflush_buffer(struct session *session, struct request **request)
{
    return bsend_iflush(session->buffer, NULL, request);
}
