/* The performance variables: the messages and bytes that this rank has sent over each route, and
 * the library's phase, with the enumeration that names its values. */
#include "calls/tool.h"
#include "p2p/channel.h"
#include "runtime/engine.h"
#include "runtime/job.h"
#include "runtime/text.h"
#include "runtime/tool.h"

enum phase { PHASE_NOT_STARTED, PHASE_RUNNING, PHASE_FINALIZED, PHASES };

static struct MPI_ABI_T_enum {
    const char *name, *items[PHASES];
} phases = {"phases", {"not_started", "running", "finalized"}};

static const struct pvar {
    const char *name, *description;
    enum { MESSAGES, BYTES, PHASE } measure;
    enum route route;
} pvars[] = {
#define ROUTE_PVARS(route, name, spelled)                                               \
    {name "_messages", "The messages sent over " spelled ".", MESSAGES, route},         \
    {                                                                                   \
        name "_bytes", "The bytes of the messages sent over " spelled ".", BYTES, route \
    }
    ROUTE_PVARS(ROUTE_SELF, "self", "self"),
    ROUTE_PVARS(ROUTE_SHM, "shm", "shm"),
    ROUTE_PVARS(ROUTE_CMA, "shm_cma", "shm+cma"),
    ROUTE_PVARS(ROUTE_IVSHMEM, "ivshmem", "ivshmem"),
    ROUTE_PVARS(ROUTE_VERBS, "verbs", "verbs"),
    ROUTE_PVARS(ROUTE_OFI, "ofi", "ofi"),
    ROUTE_PVARS(ROUTE_TCP, "tcp", "tcp"),
    {"phase", "Whether MPI runs. Settings can be written until it has started.", .measure = PHASE},
};
enum { PVARS = sizeof pvars / sizeof *pvars };

struct pvar_session {
    struct object object;
    struct pvar_handle *handles;
};

struct pvar_handle {
    struct object object;
    struct pvar_session *session;
    struct pvar_handle *next, **link; /* in the session's list: what leads here */
    const struct pvar *pvar;
    bool started;
    unsigned long long value; /* as of the last update */
    unsigned long long total; /* the rank's, at that time */
};

static bool frozen;
static struct traffic last_traffic[PVARS];

int pvars_count(void)
{
    return PVARS;
}

static const char *pvar_name(int index)
{
    return pvars[index].name;
}

static int pvar_class(const struct pvar *pvar)
{
    return pvar->measure == MESSAGES ? MPI_T_PVAR_CLASS_COUNTER
           : pvar->measure == BYTES  ? MPI_T_PVAR_CLASS_AGGREGATE
                                     : MPI_T_PVAR_CLASS_STATE;
}

int kith_t_pvar_get_num(int *num_pvar)
{
    return tool_give_count(PVARS, num_pvar);
}

int kith_t_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
    int index, error = tool_find_name(name, PVARS, pvar_name, &index);
    if (error)
        return error;
    if (pvar_class(&pvars[index]) != var_class)
        return MPI_T_ERR_INVALID_NAME;
    return tool_give_count(index, pvar_index);
}

int kith_t_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
                         MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                         int *bind, int *readonly, int *continuous, int *atomic)
{
    int error = tool_check_index(pvar_index, PVARS);
    if (error)
        return error;
    const struct pvar *pvar = &pvars[pvar_index];
    bool is_phase = pvar->measure == PHASE;
    text_return(pvar->name, name, name_len);
    text_return(pvar->description, desc, desc_len);
    STORE_IF_WANTED(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    STORE_IF_WANTED(var_class, pvar_class(pvar));
    STORE_IF_WANTED(datatype, is_phase ? MPI_INT : MPI_UNSIGNED_LONG_LONG);
    STORE_IF_WANTED(enumtype, is_phase ? &phases : MPI_T_ENUM_NULL);
    STORE_IF_WANTED(bind, MPI_T_BIND_NO_OBJECT);
    STORE_IF_WANTED(readonly, is_phase);
    STORE_IF_WANTED(continuous, is_phase);
    STORE_IF_WANTED(atomic, !is_phase);
    return MPI_SUCCESS;
}

static int check_enum(MPI_T_enum enumtype)
{
    if (!tool_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    return enumtype == &phases ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int kith_t_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    int error = check_enum(enumtype);
    if (error)
        return error;
    STORE_IF_WANTED(num, PHASES);
    text_return(enumtype->name, name, name_len);
    return MPI_SUCCESS;
}

int kith_t_enum_get_item(MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len)
{
    int error;
    if ((error = check_enum(enumtype)) || (error = tool_check_index(indx, PHASES)))
        return error;
    STORE_IF_WANTED(value, indx);
    text_return(enumtype->items[indx], name, name_len);
    return MPI_SUCCESS;
}

int kith_t_pvar_session_create(MPI_T_pvar_session *session)
{
    if (!tool_enter())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (!session)
        return tool_leave(MPI_T_ERR_INVALID);
    struct pvar_session *made = object_new(KIND_PVAR_SESSION, sizeof *made);
    if (!made)
        return tool_leave(MPI_T_ERR_MEMORY);
    *session = (MPI_T_pvar_session)made->object.handle;
    return tool_leave(MPI_SUCCESS);
}

/* Takes the lock, if it succeeds. */
static int enter_session(MPI_T_pvar_session handle, struct pvar_session **session)
{
    if (!tool_enter())
        return MPI_T_ERR_NOT_INITIALIZED;
    *session = object_find(KIND_PVAR_SESSION, (intptr_t)handle);
    return *session ? MPI_SUCCESS : tool_leave(MPI_T_ERR_INVALID_SESSION);
}

static struct pvar_handle *find_handle(const struct pvar_session *session, MPI_T_pvar_handle handle)
{
    struct pvar_handle *found = object_find(KIND_PVAR_HANDLE, (intptr_t)handle);
    return found && found->session == session ? found : NULL;
}

static void free_handle(struct pvar_handle *handle)
{
    *handle->link = handle->next;
    if (handle->next)
        handle->next->link = handle->link;
    object_free(KIND_PVAR_HANDLE, &handle->object);
}

int kith_t_pvar_session_free(MPI_T_pvar_session *session)
{
    struct pvar_session *found;
    int error = enter_session(session ? *session : MPI_T_PVAR_SESSION_NULL, &found);
    if (error)
        return error;
    while (found->handles)
        free_handle(found->handles);
    object_free(KIND_PVAR_SESSION, &found->object);
    *session = MPI_T_PVAR_SESSION_NULL;
    return tool_leave(MPI_SUCCESS);
}

int kith_t_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
                             MPI_T_pvar_handle *handle, int *count)
{
    (void)obj_handle;
    struct pvar_session *owner;
    int error;
    if ((error = tool_check_index(pvar_index, PVARS)) || (error = enter_session(session, &owner)))
        return error;
    if (!handle || !count)
        return tool_leave(MPI_T_ERR_INVALID);
    struct pvar_handle *made = object_new(KIND_PVAR_HANDLE, sizeof *made);
    if (!made)
        return tool_leave(MPI_T_ERR_MEMORY);
    made->session = owner;
    made->pvar = &pvars[pvar_index];
    made->link = &owner->handles;
    if ((made->next = owner->handles))
        made->next->link = &made->next;
    owner->handles = made;
    *handle = (MPI_T_pvar_handle)made->object.handle;
    *count = 1;
    return tool_leave(MPI_SUCCESS);
}

int kith_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    struct pvar_session *owner;
    int error = enter_session(session, &owner);
    if (error)
        return error;
    struct pvar_handle *found = handle ? find_handle(owner, *handle) : NULL;
    if (!found)
        return tool_leave(MPI_T_ERR_INVALID_HANDLE);
    free_handle(found);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return tool_leave(MPI_SUCCESS);
}

static int current_phase(void)
{
    return engine.running ? PHASE_RUNNING : job.size ? PHASE_FINALIZED : PHASE_NOT_STARTED;
}

void pvars_freeze(void)
{
    threadsafe_enter();
    for (int index = 0; index < PVARS; index++)
        last_traffic[index] = route_traffic(pvars[index].route);
    frozen = true;
    threadsafe_leave();
}

void pvars_thaw(void)
{
    threadsafe_enter();
    frozen = false;
    threadsafe_leave();
}

static void update(struct pvar_handle *handle)
{
    const struct pvar *pvar = handle->pvar;
    struct traffic traffic = frozen ? last_traffic[pvar - pvars] : route_traffic(pvar->route);
    unsigned long long total = pvar->measure == BYTES ? traffic.bytes : traffic.messages;
    /* A route's total falls when a pair moves on to another, as from shm to shm+cma. */
    if (handle->started && total > handle->total)
        handle->value += total - handle->total;
    handle->total = total;
}

enum action { START, STOP, RESET, READ, WRITE, READ_AND_RESET };

static int act_on_phase(enum action action, void *buffer)
{
    if (action == START || action == STOP)
        return MPI_T_ERR_PVAR_NO_STARTSTOP;
    if (action != READ)
        return MPI_T_ERR_PVAR_NO_WRITE;
    int phase = current_phase();
    memcpy(buffer, &phase, sizeof phase);
    return MPI_SUCCESS;
}

static int act_on(struct pvar_handle *handle, enum action action, void *buffer)
{
    if (handle->pvar->measure == PHASE)
        return act_on_phase(action, buffer);
    update(handle);
    if (action == START || action == STOP)
        handle->started = action == START;
    if (action == READ || action == READ_AND_RESET)
        memcpy(buffer, &handle->value, sizeof handle->value);
    if (action == RESET || action == READ_AND_RESET)
        handle->value = 0;
    if (action == WRITE)
        memcpy(&handle->value, buffer, sizeof handle->value);
    return MPI_SUCCESS;
}

/* MPI_T_PVAR_ALL_HANDLES passes over the variables that do not allow the action. */
static int act(MPI_T_pvar_session session, MPI_T_pvar_handle handle, enum action action,
               void *buffer)
{
    struct pvar_session *owner;
    int error = enter_session(session, &owner);
    if (error)
        return error;
    bool takes_buffer = action == READ || action == WRITE || action == READ_AND_RESET;
    if (handle == MPI_T_PVAR_ALL_HANDLES && !takes_buffer) {
        for (struct pvar_handle *each = owner->handles; each; each = each->next)
            act_on(each, action, NULL);
        return tool_leave(MPI_SUCCESS);
    }
    struct pvar_handle *found = find_handle(owner, handle);
    if (!found)
        return tool_leave(MPI_T_ERR_INVALID_HANDLE);
    return tool_leave(takes_buffer && !buffer ? MPI_T_ERR_INVALID : act_on(found, action, buffer));
}

int kith_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, START, NULL);
}

int kith_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, STOP, NULL);
}

int kith_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, RESET, NULL);
}

int kith_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return act(session, handle, READ, buf);
}

int kith_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    return act(session, handle, WRITE, (void *)buf);
}

int kith_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return act(session, handle, READ_AND_RESET, buf);
}
