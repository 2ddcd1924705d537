/* The tool interface's start and end, and its categories. */
#include "runtime/tool.h"

#include "calls/tool.h"
#include "runtime/lifetime.h"
#include "runtime/text.h"

static _Atomic int users;

bool tool_ready(void)
{
    return users > 0;
}

bool tool_enter(void)
{
    threadsafe_enter();
    if (tool_ready())
        return true;
    threadsafe_leave();
    return false;
}

int kith_t_init_thread(int required, int *provided)
{
    if (!provided || !thread_level_name(required))
        return MPI_T_ERR_INVALID;
    threadsafe_enter();
    if (!users && !cvars_load())
        return tool_leave(MPI_T_ERR_CANNOT_INIT);
    users++;
    *provided = required;
    return tool_leave(MPI_SUCCESS);
}

static void free_all(enum kind kind)
{
    for (uint32_t index = 0; index < object_pools[kind].used; index++)
        if (object_at(kind, index)->handle)
            object_free(kind, object_at(kind, index));
}

int kith_t_finalize(void)
{
    if (!tool_enter())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (--users == 0) {
        free_all(KIND_CVAR_HANDLE);
        free_all(KIND_PVAR_HANDLE);
        free_all(KIND_PVAR_SESSION);
    }
    return tool_leave(MPI_SUCCESS);
}

int tool_check_index(int index, int count)
{
    if (!tool_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    return index >= 0 && index < count ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

int tool_give_count(int count, int *result)
{
    if (!tool_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (!result)
        return MPI_T_ERR_INVALID;
    *result = count;
    return MPI_SUCCESS;
}

int tool_find_name(const char *name, int count, const char *(*name_at)(int index), int *index)
{
    if (!tool_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (!name || !index)
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < count; i++)
        if (text_is(name, name_at(i)))
            return tool_give_count(i, index);
    return MPI_T_ERR_INVALID_NAME;
}

/* One holds all the control variables, and the other all the performance variables. */
enum { CATEGORY_SETTINGS, CATEGORY_ACTIVITY, CATEGORIES };

static const struct {
    const char *name, *description;
} categories[CATEGORIES] = {
    [CATEGORY_SETTINGS] = {"settings", "The KITH_* variables."},
    [CATEGORY_ACTIVITY] = {"activity", "What this rank has done, and has sent over each route."},
};

static const char *category_name(int category)
{
    return categories[category].name;
}

static int cvars_in(int category)
{
    return category == CATEGORY_SETTINGS ? cvars_count() : 0;
}

static int pvars_in(int category)
{
    return category == CATEGORY_ACTIVITY ? pvars_count() : 0;
}

int kith_t_category_get_num(int *num_cat)
{
    return tool_give_count(CATEGORIES, num_cat);
}

int kith_t_category_get_index(const char *name, int *cat_index)
{
    return tool_find_name(name, CATEGORIES, category_name, cat_index);
}

/* They never change. */
int kith_t_category_changed(int *update_number)
{
    return tool_give_count(0, update_number);
}

int kith_t_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len,
                             int *num_cvars, int *num_pvars, int *num_categories)
{
    int error = tool_check_index(cat_index, CATEGORIES);
    if (error)
        return error;
    text_return(categories[cat_index].name, name, name_len);
    text_return(categories[cat_index].description, desc, desc_len);
    STORE_IF_WANTED(num_cvars, cvars_in(cat_index));
    STORE_IF_WANTED(num_pvars, pvars_in(cat_index));
    STORE_IF_WANTED(num_categories, 0);
    return MPI_SUCCESS;
}

int kith_t_category_get_num_events(int cat_index, int *num_events)
{
    int error = tool_check_index(cat_index, CATEGORIES);
    return error ? error : tool_give_count(0, num_events);
}

static int list_members(int category, int members, int room, int *indices)
{
    int error = tool_check_index(category, CATEGORIES);
    if (error)
        return error;
    if (room < 0 || (room > 0 && !indices))
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < members && i < room; i++)
        indices[i] = i;
    return MPI_SUCCESS;
}

int kith_t_category_get_cvars(int cat_index, int len, int indices[])
{
    return list_members(cat_index, cvars_in(cat_index), len, indices);
}

int kith_t_category_get_pvars(int cat_index, int len, int indices[])
{
    return list_members(cat_index, pvars_in(cat_index), len, indices);
}

int kith_t_category_get_events(int cat_index, int len, int indices[])
{
    return list_members(cat_index, 0, len, indices);
}

int kith_t_category_get_categories(int cat_index, int len, int indices[])
{
    return list_members(cat_index, 0, len, indices);
}
