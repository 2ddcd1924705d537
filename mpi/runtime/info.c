#include "runtime/info.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "calls/info.h"
#include "runtime/check.h"
#include "runtime/text.h"

struct info_entry {
    const char *key; /* first, so that a key's address can stand for an entry */
    char *value;
    int place;
    char key_text[];
};

/* A deletion leaves a hole. To find the nth key among holes, the places also form a Fenwick tree:
 * numbered from 1, place p counts the entries in the `p & -p` places that end with it. */
struct info_place {
    struct info_entry *entry; /* NULL in a hole */
    int entries;
};

static int lowest_bit(int place)
{
    return place & -place;
}

static void place_last(struct info *info, struct info_entry *entry)
{
    int place = entry->place = ++info->length, entries = 1;
    for (int below = place - 1; below > place - lowest_bit(place); below -= lowest_bit(below))
        entries += info->places[below].entries;
    info->places[place] = (struct info_place){entry, entries};
}

static void close_holes(struct info *info)
{
    int length = info->length;
    info->length = 0;
    for (int place = 1; place <= length; place++)
        if (info->places[place].entry)
            place_last(info, info->places[place].entry);
}

static void leave_hole(struct info *info, int place)
{
    info->places[place].entry = NULL;
    for (; place <= info->length; place += lowest_bit(place))
        info->places[place].entries--;
    if (--info->count < info->length / 2)
        close_holes(info);
}

static const struct info_entry *nth_entry(const struct info *info, int n)
{
    int passed = 0;
    for (int span = info->room / 2; span; span /= 2) {
        if (passed + span <= info->length && info->places[passed + span].entries <= n) {
            passed += span;
            n -= info->places[passed].entries;
        }
    }
    return info->places[passed + 1].entry;
}

static int make_room(struct info *info)
{
    enum { FEWEST_PLACES = 8, MOST_PLACES = 1 << 30 };
    if (info->length + 1 < info->room)
        return MPI_SUCCESS;
    size_t room = size_max(2 * (size_t)info->room, FEWEST_PLACES);
    struct info_place *places =
        room <= MOST_PLACES ? realloc(info->places, room * sizeof *places) : NULL;
    if (!places)
        return error_no_memory(room * sizeof *places);
    info->places = places;
    info->room = (int)room;
    return MPI_SUCCESS;
}

static int compare_keys(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static struct info_entry *find_entry(const struct info *info, const char *key)
{
    struct info_entry **found = info ? tfind(&key, &info->by_key, compare_keys) : NULL;
    return found ? *found : NULL;
}

static void free_entry(void *entry)
{
    free(((struct info_entry *)entry)->value);
    free(entry);
}

static int append_entry(struct info *info, const char *key, const char *value)
{
    int error = make_room(info);
    if (error)
        return error;
    size_t key_bytes = strlen(key) + 1;
    struct info_entry *entry = malloc(sizeof *entry + key_bytes);
    if (!entry)
        return error_no_memory(sizeof *entry + key_bytes);
    entry->key = memcpy(entry->key_text, key, key_bytes);
    entry->value = strdup(value);
    if (!entry->value || !tsearch(entry, &info->by_key, compare_keys)) {
        free_entry(entry);
        return error_no_memory(strlen(value) + 1);
    }
    place_last(info, entry);
    info->count++;
    return MPI_SUCCESS;
}

int info_new(const struct info *from, struct info **info)
{
    struct info *made = object_new(KIND_INFO, sizeof *made);
    if (!made)
        return error_no_memory(sizeof *made);
    return info_deliver(info_update(made, from), made, info);
}

void info_clear(struct info *info)
{
    tdestroy(info->by_key, free_entry);
    free(info->places);
    info->by_key = info->places = NULL;
    info->count = info->length = info->room = 0;
}

void info_free(struct info *info)
{
    if (!info)
        return;
    info_clear(info);
    object_free(KIND_INFO, &info->object);
}

const char *info_get(const struct info *info, const char *key)
{
    const struct info_entry *entry = find_entry(info, key);
    return entry ? entry->value : NULL;
}

bool info_get_bool(const struct info *info, const char *key, bool *value)
{
    const char *text = info_get(info, key);
    if (!text_is(text, "true") && !text_is(text, "false"))
        return false;
    *value = text_is(text, "true");
    return true;
}

bool info_get_number(const struct info *info, const char *key, int64_t *value)
{
    const char *text = info_get(info, key);
    if (!text)
        return false;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || end == text || !text_is(end, ""))
        return false;
    *value = number;
    return true;
}

int info_set(struct info *info, const char *key, const char *value)
{
    struct info_entry *entry = find_entry(info, key);
    return entry ? text_store(value, SIZE_MAX, &entry->value) : append_entry(info, key, value);
}

int info_set_bool(struct info *info, const char *key, bool value)
{
    return info_set(info, key, value ? "true" : "false");
}

int info_set_number(struct info *info, const char *key, int64_t value)
{
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, value);
    return info_set(info, key, text);
}

int info_update(struct info *info, const struct info *from)
{
    int error = MPI_SUCCESS;
    for (int place = 1; from && place <= from->length && !error; place++) {
        const struct info_entry *entry = from->places[place].entry;
        if (entry)
            error = info_set(info, entry->key, entry->value);
    }
    return error;
}

int info_deliver(int error, struct info *info, struct info **result)
{
    if (error)
        info_free(info);
    else
        *result = info;
    return error;
}

int info_copy_argument(MPI_Info handle, struct info **copy)
{
    *copy = NULL;
    threadsafe_enter();
    const struct info *info = object_find(KIND_INFO, (intptr_t)handle);
    int error = check_handle(info, KIND_INFO, (intptr_t)handle, "info");
    if (!error)
        error = info_new(info, copy);
    threadsafe_leave();
    return error;
}

static int check_text(const char *text, const char *name, size_t most, int class)
{
    if (!text)
        return error_raise(class, "%s is a null pointer", name);
    if (strnlen(text, most + 1) > most)
        return error_raise(class, "%s is longer than %zu characters", name, most);
    return MPI_SUCCESS;
}

static int check_key(const char *key)
{
    if (key && !key[0])
        return error_raise(MPI_ERR_INFO_KEY, "key is empty");
    return check_text(key, "key", MPI_MAX_INFO_KEY, MPI_ERR_INFO_KEY);
}

int kith_info_create(struct info **info)
{
    return info_new(NULL, info);
}

int kith_info_dup(struct info *info, struct info **newinfo)
{
    return info_new(info, newinfo);
}

int kith_info_free(struct info **info)
{
    if (handle_is_predefined((*info)->object.handle))
        return error_raise(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
    info_free(*info);
    *info = NULL;
    return MPI_SUCCESS;
}

int kith_info_set(struct info *info, const char *key, const char *value)
{
    int error;
    if ((error = check_key(key)) ||
        (error = check_text(value, "value", MPI_MAX_INFO_VAL, MPI_ERR_INFO_VALUE)))
        return error;
    return info_set(info, key, value);
}

int kith_info_delete(struct info *info, const char *key)
{
    int error = check_key(key);
    if (error)
        return error;
    struct info_entry *entry = find_entry(info, key);
    if (!entry)
        return error_raise(MPI_ERR_INFO_NOKEY, "info has no key \"%s\"", key);
    tdelete(entry, &info->by_key, compare_keys);
    leave_hole(info, entry->place);
    free_entry(entry);
    return MPI_SUCCESS;
}

static int look_up(const struct info *info, const char *key, const char **text, int *flag)
{
    int error = check_key(key);
    if (error)
        return error;
    *text = info_get(info, key);
    *flag = *text != NULL;
    return MPI_SUCCESS;
}

int kith_info_get_string(struct info *info, const char *key, int *buflen, char *value, int *flag)
{
    const char *text;
    int error;
    if ((error = check_length(*buflen, "buflen")) ||
        (error = check_present(value || *buflen == 0, "value")) ||
        (error = look_up(info, key, &text, flag)))
        return error;
    if (text)
        text_return(text, value, buflen);
    return MPI_SUCCESS;
}

int kith_info_get(struct info *info, const char *key, int valuelen, char *value, int *flag)
{
    const char *text;
    int error = look_up(info, key, &text, flag);
    if (!error && text)
        text_copy(text, (size_t)valuelen + 1, value);
    return error;
}

int kith_info_get_valuelen(struct info *info, const char *key, int *valuelen, int *flag)
{
    const char *text;
    int error = look_up(info, key, &text, flag);
    if (!error && text)
        *valuelen = (int)strlen(text);
    return error;
}

int kith_info_get_nkeys(struct info *info, int *nkeys)
{
    *nkeys = info->count;
    return MPI_SUCCESS;
}

int kith_info_get_nthkey(struct info *info, int n, char *key)
{
    if (n < 0 || n >= info->count)
        return error_raise(MPI_ERR_ARG, "n is %d, but info has %d keys", n, info->count);
    text_copy(nth_entry(info, n)->key, MPI_MAX_INFO_KEY + 1, key);
    return MPI_SUCCESS;
}
