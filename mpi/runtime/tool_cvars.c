/* The settings as control variables. A number is an MPI_COUNT; text and lists of words are strings.
 *
 * Until the job starts, a write sets the environment variable, from which the job then reads it. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "calls/tool.h"
#include "runtime/settings.h"
#include "runtime/text.h"
#include "runtime/tool.h"

enum { TEXT_ROOM = PATH_MAX };

struct cvar_handle {
    struct object object;
    const struct setting *setting;
};

static bool frozen;

int cvars_count(void)
{
    int count = 0;
    while (settings_table[count].name)
        count++;
    return count;
}

static bool load_or_complain(void)
{
    struct reason why;
    if (settings_load(&why))
        return true;
    fprintf(stderr, "kith: MPI_T: %s\n", why.text);
    return false;
}

bool cvars_load(void)
{
    return frozen || load_or_complain();
}

bool cvars_freeze(struct reason *why)
{
    threadsafe_enter();
    frozen = true;
    bool loaded = settings_load(why);
    threadsafe_leave();
    return loaded;
}

static const char *cvar_name(int index)
{
    return settings_table[index].name;
}

int kith_t_cvar_get_num(int *num_cvar)
{
    return tool_give_count(cvars_count(), num_cvar);
}

int kith_t_cvar_get_index(const char *name, int *cvar_index)
{
    return tool_find_name(name, cvars_count(), cvar_name, cvar_index);
}

int kith_t_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity,
                         MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                         int *bind, int *scope)
{
    int error = tool_check_index(cvar_index, cvars_count());
    if (error)
        return error;
    const struct setting *setting = &settings_table[cvar_index];
    bool number = setting->kind == SETTING_IS_NUMBER;
    text_return(setting->name, name, name_len);
    text_return(setting->help, desc, desc_len);
    STORE_IF_WANTED(verbosity, number ? MPI_T_VERBOSITY_TUNER_BASIC : MPI_T_VERBOSITY_USER_BASIC);
    STORE_IF_WANTED(datatype, number ? MPI_COUNT : MPI_CHAR);
    STORE_IF_WANTED(enumtype, MPI_T_ENUM_NULL);
    STORE_IF_WANTED(bind, MPI_T_BIND_NO_OBJECT);
    STORE_IF_WANTED(scope, MPI_T_SCOPE_ALL);
    return MPI_SUCCESS;
}

int kith_t_cvar_handle_alloc(int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle,
                             int *count)
{
    (void)obj_handle;
    int error = tool_check_index(cvar_index, cvars_count());
    if (error)
        return error;
    if (!handle || !count)
        return MPI_T_ERR_INVALID;
    if (!tool_enter())
        return MPI_T_ERR_NOT_INITIALIZED;
    struct cvar_handle *made = object_new(KIND_CVAR_HANDLE, sizeof *made);
    if (!made)
        return tool_leave(MPI_T_ERR_MEMORY);
    made->setting = &settings_table[cvar_index];
    *handle = (MPI_T_cvar_handle)made->object.handle;
    *count = made->setting->kind == SETTING_IS_NUMBER ? 1 : TEXT_ROOM;
    return tool_leave(MPI_SUCCESS);
}

int kith_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    if (!tool_enter())
        return MPI_T_ERR_NOT_INITIALIZED;
    struct object *found = handle ? object_find(KIND_CVAR_HANDLE, (intptr_t)*handle) : NULL;
    if (!found)
        return tool_leave(MPI_T_ERR_INVALID_HANDLE);
    object_free(KIND_CVAR_HANDLE, found);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return tool_leave(MPI_SUCCESS);
}

static void list_words(const char *words, unsigned chosen, char *text)
{
    char *end = text;
    for (; *words; chosen >>= 1) {
        size_t length = strcspn(words, ",");
        if (chosen & 1 && end != text)
            *end++ = ',';
        if (chosen & 1)
            end = mempcpy(end, words, length);
        words += length + (words[length] == ',');
    }
    *end = '\0';
}

static void read_setting(const struct setting *setting, void *buffer)
{
    if (setting->kind == SETTING_IS_NUMBER)
        memcpy(buffer, setting->value, sizeof(MPI_Count));
    else if (setting->kind == SETTING_IS_TEXT)
        text_copy(*(const char **)setting->value, TEXT_ROOM, buffer);
    else
        list_words(setting->words, *(unsigned *)setting->value, buffer);
}

/* After a bad value the variable is put back. An empty one is the same as none. */
static int write_text(const char *name, const char *text)
{
    if (strnlen(text, TEXT_ROOM) == TEXT_ROOM)
        return MPI_T_ERR_INVALID;
    const char *before = getenv(name);
    char *saved = strdup(before ? before : "");
    int error = saved && setenv(name, text, true) == 0 ? MPI_SUCCESS : MPI_T_ERR_MEMORY;
    if (!error && !load_or_complain())
        error = setenv(name, saved, true) == 0 ? MPI_T_ERR_INVALID : MPI_T_ERR_MEMORY;
    free(saved);
    return error;
}

static int write_setting(const struct setting *setting, const void *buffer)
{
    if (frozen)
        return MPI_T_ERR_CVAR_SET_NEVER;
    if (setting->kind != SETTING_IS_NUMBER)
        return write_text(setting->name, buffer);
    int64_t number;
    char text[sizeof "-9223372036854775808"];
    memcpy(&number, buffer, sizeof number);
    snprintf(text, sizeof text, "%" PRId64, number);
    return write_text(setting->name, text);
}

/* Takes the lock, if it succeeds. */
static int begin_access(MPI_T_cvar_handle handle, const void *buffer,
                        const struct setting **setting)
{
    if (!tool_enter())
        return MPI_T_ERR_NOT_INITIALIZED;
    const struct cvar_handle *found = object_find(KIND_CVAR_HANDLE, (intptr_t)handle);
    if (!found)
        return tool_leave(MPI_T_ERR_INVALID_HANDLE);
    if (!buffer)
        return tool_leave(MPI_T_ERR_INVALID);
    *setting = found->setting;
    return MPI_SUCCESS;
}

int kith_t_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    const struct setting *setting;
    int error = begin_access(handle, buf, &setting);
    if (error)
        return error;
    read_setting(setting, buf);
    return tool_leave(MPI_SUCCESS);
}

int kith_t_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    const struct setting *setting;
    int error = begin_access(handle, buf, &setting);
    return error ? error : tool_leave(write_setting(setting, buf));
}
