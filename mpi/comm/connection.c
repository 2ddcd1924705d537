/* Ports as the user sees them, and the making and ending of connections. */
#include "comm/connection.h"

#include "calls/comm.h"
#include "calls/dynamic.h"
#include "coll/coll.h"
#include "comm/context.h"
#include "comm/port.h"
#include "runtime/info.h"
#include "runtime/settings.h"
#include "runtime/text.h"
#include "stuck/leftovers.h"

enum { LONGEST_TIMEOUT = 1 << 30 };

/* Fixed-width. */
struct verdict {
    uint32_t class; /* as an index into those that a root can have, since ABIs number them apart */
    struct reason why;
};

int connection_check(const struct comm *comm, int root)
{
    int error = comm_check_intra(comm, "comm");
    if (!error && (root < 0 || root >= comm->size))
        return error_raise(MPI_ERR_ROOT, "root is %d, but the ranks are 0 to %d", root,
                           comm->size - 1);
    return error;
}

bool approach_copy_hints(struct approach *approach, MPI_Info handle, struct info **info)
{
    int error = info_copy_hints(handle, info);
    return !error || approach_fail(approach, error, "%s",
                                   error == MPI_ERR_INFO ? "info is not a valid info object"
                                                         : "no memory for a copy of info");
}

static int share_verdict(struct comm *comm, int root, const struct approach *approach)
{
    const int classes[] = {MPI_SUCCESS,  MPI_ERR_PORT,       MPI_ERR_SPAWN, MPI_ERR_ARG,
                           MPI_ERR_INFO, MPI_ERR_INFO_VALUE, MPI_ERR_NO_MEM};
    struct verdict verdict = {.why = approach->why};
    while (verdict.class + 1 < sizeof classes / sizeof *classes &&
           classes[verdict.class] != approach->error)
        verdict.class ++;
    int error = coll_bcast(comm, &verdict, sizeof verdict, root);
    if (error || !verdict.class)
        return error;
    return error_raise(classes[verdict.class], "%s%s", comm->rank == root ? "" : "on the root, ",
                       verdict.why.text);
}

int connection_make(struct comm *comm, int root, const struct approach *approach,
                    struct comm **intercomm)
{
    /* From here on the other leader is waited for, so its end must be noticed. */
    struct peer *other = approach->bridge.other;
    if (other)
        peer_count_connection(other, 1);
    int error = share_verdict(comm, root, approach);
    if (!error)
        error = intercomm_join_groups(comm, root, &approach->bridge, MPI_SUCCESS, intercomm);
    if (other)
        peer_count_connection(other, -1);
    return error;
}

int kith_open_port(struct info *info, char *port_name)
{
    if (info_get(info, "ip_port") || info_get(info, "ip_address"))
        return error_raise(MPI_ERR_INFO_KEY, "the info keys 'ip_port' and 'ip_address' are not "
                                             "supported: a port uses the addresses of its rank");
    struct port_name name = port_open();
    text_copy(name.text, MPI_MAX_PORT_NAME, port_name);
    return MPI_SUCCESS;
}

int kith_close_port(const char *port_name)
{
    struct reason why;
    return port_close(port_name, &why) ? MPI_SUCCESS : error_raise(MPI_ERR_PORT, "%s", why.text);
}

int kith_comm_accept(const char *port_name, MPI_Info info, int root, struct comm *comm,
                     struct comm **newcomm)
{
    int error = connection_check(comm, root);
    if (error)
        return error;
    struct approach approach = {0};
    struct info *hints = NULL;
    if (comm->rank == root && approach_copy_hints(&approach, info, &hints) &&
        !port_accept(port_name, NULL, &approach.bridge, &approach.why))
        approach.error = MPI_ERR_PORT;
    info_free(hints);
    return connection_make(comm, root, &approach, newcomm);
}

static bool find_timeout(struct approach *approach, const struct info *hints, int64_t *seconds)
{
    const char *text = info_get(hints, "timeout");
    *seconds = settings.port_timeout;
    if (text &&
        (!info_get_number(hints, "timeout", seconds) || *seconds < 0 || *seconds > LONGEST_TIMEOUT))
        return approach_fail(approach, MPI_ERR_INFO_VALUE,
                             "the info key 'timeout' is '%.100s', not whole seconds from 0 to %d",
                             text, LONGEST_TIMEOUT);
    return true;
}

int kith_comm_connect(const char *port_name, MPI_Info info, int root, struct comm *comm,
                      struct comm **newcomm)
{
    int error = connection_check(comm, root);
    if (error)
        return error;
    struct approach approach = {0};
    struct info *hints = NULL;
    int64_t seconds;
    if (comm->rank == root && approach_copy_hints(&approach, info, &hints) &&
        find_timeout(&approach, hints, &seconds) &&
        !port_connect(port_name, (int)seconds, &approach.bridge, &approach.why))
        approach.error = MPI_ERR_PORT;
    info_free(hints);
    return connection_make(comm, root, &approach, newcomm);
}

static int await_everybody(struct comm *comm)
{
    int error = coll_barrier(comm);
    if (error || !comm->remote)
        return error;
    char mine = 0, theirs;
    return bridge_swap_groups(comm, context_next_child(comm), &mine, sizeof mine, &theirs,
                              sizeof theirs);
}

int kith_comm_disconnect(struct comm **comm)
{
    /* MPI_Comm_free says what is wrong with these. */
    if (handle_is_predefined((*comm)->scope.object.handle) || (*comm)->freed)
        return kith_comm_free(comm);
    leftovers_begin_disconnect(*comm);
    int error = await_everybody(*comm);
    leftovers_end_disconnect(*comm);
    return error ? error : kith_comm_free(comm);
}
