#include "runtime/error_codes.h"

#include <stdio.h>
#include <stdlib.h>

#include "calls/errors.h"
#include "runtime/error.h"
#include "runtime/lifetime.h"
#include "runtime/text.h"

static const struct {
    int class;
    const char *text;
} predefined[] = {
    {MPI_SUCCESS, "no error"},
    {MPI_ERR_BUFFER, "invalid buffer"},
    {MPI_ERR_COUNT, "invalid count"},
    {MPI_ERR_TYPE, "invalid datatype"},
    {MPI_ERR_TAG, "invalid tag"},
    {MPI_ERR_COMM, "invalid communicator"},
    {MPI_ERR_RANK, "invalid rank"},
    {MPI_ERR_REQUEST, "invalid request"},
    {MPI_ERR_ROOT, "invalid root"},
    {MPI_ERR_GROUP, "invalid group"},
    {MPI_ERR_OP, "invalid operator"},
    {MPI_ERR_TOPOLOGY, "invalid topology"},
    {MPI_ERR_DIMS, "invalid dimensions"},
    {MPI_ERR_ARG, "invalid argument"},
    {MPI_ERR_UNKNOWN, "unknown error"},
    {MPI_ERR_TRUNCATE, "message truncated"},
    {MPI_ERR_OTHER, "an error that no other class covers"},
    {MPI_ERR_INTERN, "internal error"},
    {MPI_ERR_PENDING, "the request is still pending"},
    {MPI_ERR_IN_STATUS, "the error codes are in the statuses"},
    {MPI_ERR_ACCESS, "permission denied"},
    {MPI_ERR_AMODE, "invalid file access mode"},
    {MPI_ERR_ASSERT, "invalid assertion"},
    {MPI_ERR_BAD_FILE, "invalid file name"},
    {MPI_ERR_BASE, "invalid base address"},
    {MPI_ERR_CONVERSION, "a data conversion function failed"},
    {MPI_ERR_DISP, "invalid displacement"},
    {MPI_ERR_DUP_DATAREP, "the data representation is already registered"},
    {MPI_ERR_FILE_EXISTS, "the file exists"},
    {MPI_ERR_FILE_IN_USE, "the file is in use"},
    {MPI_ERR_FILE, "invalid file handle"},
    {MPI_ERR_INFO_KEY, "invalid info key"},
    {MPI_ERR_INFO_NOKEY, "no such info key"},
    {MPI_ERR_INFO_VALUE, "invalid info value"},
    {MPI_ERR_INFO, "invalid info object"},
    {MPI_ERR_IO, "input or output failed"},
    {MPI_ERR_KEYVAL, "invalid attribute key"},
    {MPI_ERR_LOCKTYPE, "invalid lock type"},
    {MPI_ERR_NAME, "the service name is not published"},
    {MPI_ERR_NO_MEM, "out of memory"},
    {MPI_ERR_NOT_SAME, "the processes disagree in a collective call"},
    {MPI_ERR_NO_SPACE, "no space left"},
    {MPI_ERR_NO_SUCH_FILE, "no such file"},
    {MPI_ERR_PORT, "invalid port name"},
    {MPI_ERR_QUOTA, "quota exceeded"},
    {MPI_ERR_READ_ONLY, "the file or its file system is read-only"},
    {MPI_ERR_RMA_ATTACH, "the memory cannot be attached"},
    {MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"},
    {MPI_ERR_RMA_RANGE, "the target memory is outside the window"},
    {MPI_ERR_RMA_SHARED, "the memory cannot be shared"},
    {MPI_ERR_RMA_SYNC, "wrong synchronization of one-sided calls"},
    {MPI_ERR_SERVICE, "invalid service name"},
    {MPI_ERR_SIZE, "invalid size"},
    {MPI_ERR_SPAWN, "the processes could not be spawned"},
    {MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"},
    {MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"},
    {MPI_ERR_WIN, "invalid window"},
    {MPI_ERR_RMA_FLAVOR, "the window has the wrong flavor"},
    {MPI_ERR_PROC_ABORTED, "a peer process has aborted"},
    {MPI_ERR_VALUE_TOO_LARGE, "the value is too large to store"},
    {MPI_ERR_SESSION, "invalid session"},
    {MPI_ERR_ERRHANDLER, "invalid error handler"},
    {MPI_ERR_ABI, "the ABI's properties cannot be set"},
    {MPI_ERR_LASTCODE, "the last predefined error code"},
    {MPI_T_ERR_CANNOT_INIT, "the tool interface cannot be initialized"},
    {MPI_T_ERR_NOT_ACCESSIBLE, "the tool feature is not accessible now"},
    {MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialized"},
    {MPI_T_ERR_NOT_SUPPORTED, "the tool feature is not supported"},
    {MPI_T_ERR_MEMORY, "the tool interface is out of memory"},
    {MPI_T_ERR_INVALID, "invalid use of the tool interface"},
    {MPI_T_ERR_INVALID_INDEX, "invalid index"},
    {MPI_T_ERR_INVALID_ITEM, "invalid item of an enumeration"},
    {MPI_T_ERR_INVALID_SESSION, "invalid performance session"},
    {MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"},
    {MPI_T_ERR_INVALID_NAME, "no variable or category has this name"},
    {MPI_T_ERR_OUT_OF_HANDLES, "no tool handle is left"},
    {MPI_T_ERR_OUT_OF_SESSIONS, "no performance session is left"},
    {MPI_T_ERR_CVAR_SET_NOT_NOW, "the control variable cannot be set now"},
    {MPI_T_ERR_CVAR_SET_NEVER, "the control variable can no longer be set"},
    {MPI_T_ERR_PVAR_NO_WRITE, "the performance variable cannot be written or reset"},
    {MPI_T_ERR_PVAR_NO_STARTSTOP, "the performance variable cannot be started or stopped"},
    {MPI_T_ERR_PVAR_NO_ATOMIC, "the performance variable cannot be read and reset at once"},
};

enum { FIRST_ADDED = MPI_ERR_LASTCODE + 1, MOST_ADDED = 1 << 24 };

struct added_code {
    int class;          /* a class's is its own value; MPI_SUCCESS once removed */
    int codes;          /* how many others are in this class */
    int previous_class; /* of a class: the one that was last when it was added */
    char *text;
};

static struct added_code *added;
static int added_count, added_room;
static int last_class = MPI_ERR_LASTCODE;

static const char *predefined_text(int code)
{
    for (size_t i = 0; i < sizeof predefined / sizeof *predefined; i++)
        if (predefined[i].class == code)
            return predefined[i].text;
    return NULL;
}

static struct added_code *find_added(int code)
{
    if (code < FIRST_ADDED || code - FIRST_ADDED >= added_count)
        return NULL;
    struct added_code *entry = &added[code - FIRST_ADDED];
    return entry->class == MPI_SUCCESS ? NULL : entry;
}

static struct added_code *find_added_class(int class)
{
    struct added_code *entry = find_added(class);
    return entry && entry->class == class ? entry : NULL;
}

const char *error_code_text(int code)
{
    const struct added_code *entry = find_added(code);
    if (!entry)
        return predefined_text(code);
    return entry->text ? entry->text : "";
}

int error_last_class(void)
{
    threadsafe_enter();
    int class = last_class;
    threadsafe_leave();
    return class;
}

static int check_code(int code)
{
    if (!error_code_text(code))
        return error_raise(MPI_ERR_ARG, "errorcode is %d, which is not an error code", code);
    return MPI_SUCCESS;
}

int kith_error_class(int errorcode, int *errorclass)
{
    int error = check_code(errorcode);
    if (error)
        return error;
    const struct added_code *entry = find_added(errorcode);
    *errorclass = entry ? entry->class : errorcode;
    return MPI_SUCCESS;
}

int kith_error_string(int errorcode, char *string, int *resultlen)
{
    int error = check_code(errorcode);
    if (error)
        return error;
    int length = text_copy(error_code_text(errorcode), MPI_MAX_ERROR_STRING, string);
    const char *latest = find_added(errorcode) ? NULL : error_latest(errorcode);
    if (latest)
        snprintf(string + length, MPI_MAX_ERROR_STRING - length, ": %s", latest);
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}

/* Always takes the highest value, so that processes which make the same calls get the same. */
static int add_code(int class, int *code)
{
    if (added_count == MOST_ADDED)
        return error_raise(MPI_ERR_NO_MEM, "%d error codes are in use; remove some", MOST_ADDED);
    if (added_count == added_room) {
        int room = 2 * added_room + 1;
        struct added_code *grown = realloc(added, room * sizeof *added);
        if (!grown)
            return error_no_memory(room * sizeof *added);
        added = grown;
        added_room = room;
    }
    added[added_count] = (struct added_code){.class = class, .previous_class = last_class};
    *code = FIRST_ADDED + added_count++;
    return MPI_SUCCESS;
}

int kith_add_error_class(int *errorclass)
{
    int error = add_code(FIRST_ADDED + added_count, errorclass);
    if (!error)
        last_class = *errorclass;
    return error;
}

int kith_add_error_code(int errorclass, int *errorcode)
{
    if (errorclass == MPI_SUCCESS || !(predefined_text(errorclass) || find_added_class(errorclass)))
        return error_raise(MPI_ERR_ARG, "errorclass is %d, which is no class of errors",
                           errorclass);
    int error = add_code(errorclass, errorcode);
    struct added_code *class = find_added_class(errorclass);
    if (!error && class)
        class->codes++;
    return error;
}

static int not_added(const char *name, int value, const char *call)
{
    return error_raise(MPI_ERR_ARG, "%s is %d, which does not come from %s", name, value, call);
}

int kith_add_error_string(int errorcode, const char *string)
{
    struct added_code *entry = find_added(errorcode);
    if (!entry)
        return not_added("errorcode", errorcode, "MPI_Add_error_code or MPI_Add_error_class");
    if (strnlen(string, MPI_MAX_ERROR_STRING + 1) > MPI_MAX_ERROR_STRING)
        return error_raise(MPI_ERR_ARG, "string is longer than %d characters",
                           MPI_MAX_ERROR_STRING);
    return text_store(string, SIZE_MAX, &entry->text);
}

int kith_remove_error_string(int errorcode)
{
    struct added_code *entry = find_added(errorcode);
    if (!entry || !entry->text)
        return error_raise(MPI_ERR_ARG, "errorcode %d has no added string", errorcode);
    free(entry->text);
    entry->text = NULL;
    return MPI_SUCCESS;
}

static int remove_code(struct added_code *entry)
{
    if (entry->text)
        return error_raise(MPI_ERR_ARG, "its string is left; call MPI_Remove_error_string first");
    if (entry->codes)
        return error_raise(MPI_ERR_ARG, "it has codes left; call MPI_Remove_error_code first");
    struct added_code *class = find_added_class(entry->class);
    if (class && class != entry)
        class->codes--;
    entry->class = MPI_SUCCESS;
    while (added_count && added[added_count - 1].class == MPI_SUCCESS)
        added_count--;
    while (last_class >= FIRST_ADDED && !find_added_class(last_class))
        last_class = added[last_class - FIRST_ADDED].previous_class;
    return MPI_SUCCESS;
}

int kith_remove_error_code(int errorcode)
{
    struct added_code *entry = find_added(errorcode);
    if (!entry || entry->class == errorcode)
        return not_added("errorcode", errorcode, "MPI_Add_error_code");
    return remove_code(entry);
}

int kith_remove_error_class(int errorclass)
{
    struct added_code *entry = find_added_class(errorclass);
    return entry ? remove_code(entry) : not_added("errorclass", errorclass, "MPI_Add_error_class");
}

static void release_added_codes(void)
{
    while (added_count)
        free(added[--added_count].text);
    free(added);
    added = NULL;
    added_room = 0;
    last_class = MPI_ERR_LASTCODE;
}
RELEASE_AT_EXIT(release_added_codes)
