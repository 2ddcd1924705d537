#include "runtime/attribute.h"

#include <search.h>
#include <stdlib.h>

#include "runtime/check.h"

/* A key is its object's number plus this: a range that no ABI's predefined keys enter. */
enum { FIRST_KEY = 1 << 16 };

/* Has one reference for each attribute, and the user's until `freed`. */
struct keyval {
    struct object object;
    attribute_callback *copy, *delete;
    const struct keyval_proxy *proxy;
    void *extra_state;
    enum kind kind;
    int key;
    bool freed;
};

struct attribute {
    struct keyval *keyval; /* first, so that its address can stand for an attribute */
    struct attribute *older, *newer;
    struct attribute *hidden; /* an older one of its key: a delete callback may set that again */
    void *value;
    bool integer; /* `value` is a Fortran integer */
    bool dying;   /* its delete callback is running, and whoever called that will unlink it */
};

/* Within one ABI the handles of all kinds are passed alike, so a communicator's callback types
 * serve for datatypes and windows too. */
static int copy_in_c(const struct attribute_call *call, void **copy, int *wanted)
{
    return ((MPI_Comm_copy_attr_function *)call->function)(
        (MPI_Comm)call->handle, call->keyval, call->extra_state, call->value, copy, wanted);
}

static int delete_in_c(const struct attribute_call *call)
{
    return ((MPI_Comm_delete_attr_function *)call->function)((MPI_Comm)call->handle, call->keyval,
                                                             call->value, call->extra_state);
}

static const struct keyval_proxy c_proxy = {.copy = copy_in_c, .delete = delete_in_c};

static void keyval_release(struct keyval *keyval)
{
    if (object_drop(&keyval->object))
        object_free(KIND_KEYVAL, &keyval->object);
}

static struct keyval *keyval_of(int key)
{
    return object_find(KIND_KEYVAL, first_handle_of(KIND_KEYVAL) + key - FIRST_KEY);
}

static int keyval_find(enum kind kind, int key, struct keyval **keyval)
{
    if (key == MPI_KEYVAL_INVALID)
        return error_raise(MPI_ERR_KEYVAL, "keyval is MPI_KEYVAL_INVALID");
    if (!(*keyval = keyval_of(key)))
        return error_raise(MPI_ERR_KEYVAL, "keyval %d is predefined, freed or was never made", key);
    if ((*keyval)->kind != kind)
        return error_raise(MPI_ERR_KEYVAL, "keyval %d was made for another kind of object", key);
    return MPI_SUCCESS;
}

int keyval_create(enum kind kind, attribute_callback *copy, attribute_callback *delete,
                  void *extra_state, int *keyval)
{
    struct keyval *made = object_new_raw(KIND_KEYVAL, sizeof *made);
    if (!made)
        return error_no_memory(sizeof *made);
    *made = (struct keyval){.object = made->object,
                            .copy = copy,
                            .delete = delete,
                            .proxy = &c_proxy,
                            .extra_state = extra_state,
                            .kind = kind,
                            .key = FIRST_KEY + (int)made->object.number};
    *keyval = made->key;
    return MPI_SUCCESS;
}

enum kind keyval_set_proxy(int keyval, const struct keyval_proxy *proxy)
{
    struct keyval *found = keyval_of(keyval);
    found->proxy = proxy;
    return found->kind;
}

/* Libraries free a key from its delete callback, once for each attribute, so that is allowed. */
int keyval_free(enum kind kind, int *keyval)
{
    struct keyval *found;
    int error = keyval_find(kind, *keyval, &found);
    if (error)
        return error;
    if (!found->freed) {
        found->freed = true;
        keyval_release(found);
    }
    *keyval = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

static int compare_keyvals(const void *first, const void *second)
{
    return (*(struct keyval *const *)first)->key - (*(struct keyval *const *)second)->key;
}

static struct attribute *find_attribute(const struct attributes *list, const struct keyval *keyval)
{
    struct attribute **found = tfind(&keyval, &list->by_keyval, compare_keyvals);
    return found ? *found : NULL;
}

static int attribute_new(struct keyval *keyval, void *value, struct attribute **attribute)
{
    struct attribute *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(sizeof *made);
    *made = (struct attribute){.keyval = keyval, .value = value};
    object_hold(&keyval->object);
    *attribute = made;
    return MPI_SUCCESS;
}

static void attribute_free(struct attribute *attribute)
{
    keyval_release(attribute->keyval);
    free(attribute);
}

/* Frees `attribute` if it fails. */
static int add(struct attributes *list, struct attribute *attribute)
{
    struct attribute **node = tsearch(attribute, &list->by_keyval, compare_keyvals);
    if (!node) {
        attribute_free(attribute);
        return error_no_memory(sizeof *attribute);
    }
    attribute->hidden = *node == attribute ? NULL : *node;
    *node = attribute;
    attribute->older = list->newest;
    if (list->newest)
        list->newest->newer = attribute;
    list->newest = attribute;
    return MPI_SUCCESS;
}

static void discard(struct attributes *list, struct attribute *attribute)
{
    struct attribute **node = tfind(attribute, &list->by_keyval, compare_keyvals), **link = node;
    while (*link != attribute)
        link = &(*link)->hidden;
    if (link == node && !attribute->hidden)
        tdelete(attribute, &list->by_keyval, compare_keyvals);
    else
        *link = attribute->hidden;
    *(attribute->newer ? &attribute->newer->older : &list->newest) = attribute->older;
    if (attribute->older)
        attribute->older->newer = attribute->newer;
    attribute_free(attribute);
}

static int callback_result(int code, const char *which, const struct keyval *keyval)
{
    if (code == MPI_SUCCESS)
        return code;
    return error_raise(code, "the %s callback of keyval %d returned %d", which, keyval->key, code);
}

static void *value_in_c(struct attribute *attribute)
{
    return attribute->integer ? &attribute->value : attribute->value;
}

static struct attribute_call call_of(const struct keyval *keyval, attribute_callback *function,
                                     struct attribute *attribute, intptr_t handle)
{
    void *value = keyval->proxy->integers ? attribute->value : value_in_c(attribute);
    return (struct attribute_call){function,    keyval->kind,        handle,
                                   keyval->key, keyval->extra_state, value};
}

static int call_delete(struct attribute *attribute, intptr_t handle)
{
    const struct keyval *keyval = attribute->keyval;
    if (!keyval->delete)
        return MPI_SUCCESS;
    attribute->dying = true;
    struct attribute_call call = call_of(keyval, keyval->delete, attribute, handle);
    engine_leave();
    int code = keyval->proxy->delete (&call);
    engine_enter();
    attribute->dying = false;
    return callback_result(code, "delete", keyval);
}

/* `attribute` may be NULL. It stays if its callback fails. */
static int delete_attribute(struct attributes *list, intptr_t handle, struct attribute *attribute)
{
    if (!attribute || attribute->dying)
        return MPI_SUCCESS;
    int error = call_delete(attribute, handle);
    if (!error)
        discard(list, attribute);
    return error;
}

static int set(struct attributes *list, enum kind kind, intptr_t handle, int keyval, void *value,
               bool integer)
{
    struct keyval *found;
    struct attribute *attribute;
    int error;
    if ((error = keyval_find(kind, keyval, &found)) ||
        (error = attribute_new(found, value, &attribute)))
        return error;
    attribute->integer = integer;
    if ((error = delete_attribute(list, handle, find_attribute(list, found))))
        attribute_free(attribute);
    else
        error = add(list, attribute);
    return error;
}

int attributes_set(struct attributes *list, enum kind kind, intptr_t handle, int keyval,
                   void *value)
{
    return set(list, kind, handle, keyval, value, false);
}

int attributes_set_integer(struct attributes *list, enum kind kind, intptr_t handle, int keyval,
                           MPI_Aint value)
{
    return set(list, kind, handle, keyval, (void *)value, true);
}

int attributes_get_integer(const struct attributes *list, enum kind kind, int keyval,
                           MPI_Aint *value, int *found)
{
    struct keyval *key;
    int error = keyval_find(kind, keyval, &key);
    if (error)
        return error;
    const struct attribute *attribute = find_attribute(list, key);
    if (attribute)
        *value = (MPI_Aint)attribute->value;
    *found = attribute != NULL;
    return MPI_SUCCESS;
}

int attributes_get(const struct attributes *list, enum kind kind, int keyval, void *value,
                   int *found)
{
    struct keyval *key;
    int error;
    if ((error = keyval_find(kind, keyval, &key)) ||
        (error = check_pointer(value, "attribute_val")))
        return error;
    struct attribute *attribute = find_attribute(list, key);
    if (attribute)
        memcpy(value, &(void *){value_in_c(attribute)}, sizeof(void *));
    *found = attribute != NULL;
    return MPI_SUCCESS;
}

int attributes_delete(struct attributes *list, enum kind kind, intptr_t handle, int keyval)
{
    struct keyval *found;
    int error = keyval_find(kind, keyval, &found);
    return error ? error : delete_attribute(list, handle, find_attribute(list, found));
}

/* Gives `copy` the value that its callback chooses, if it wants a copy. */
static int call_copy(const struct attributes *from, intptr_t handle, struct attribute *copy,
                     int *wanted)
{
    const struct keyval *keyval = copy->keyval;
    struct attribute *original = find_attribute(from, keyval);
    if (!original || !keyval->copy)
        return MPI_SUCCESS;
    copy->value = original->value;
    copy->integer = original->integer;
    if (keyval->copy == (attribute_callback *)MPI_COMM_DUP_FN) {
        *wanted = true;
        return MPI_SUCCESS;
    }
    struct attribute_call call = call_of(keyval, keyval->copy, original, handle);
    void *value = NULL;
    engine_leave();
    int code = keyval->proxy->copy(&call, &value, wanted);
    engine_enter();
    /* A value that comes back as it went stays in the language that set it. */
    if (value != call.value) {
        copy->value = value;
        copy->integer = keyval->proxy->integers;
    }
    return callback_result(code, "copy", keyval);
}

int attributes_copy(const struct attributes *from, enum kind kind, intptr_t from_handle,
                    struct attributes *to)
{
    (void)kind;
    /* The callbacks may change `from`, so its keys are listed first, with the oldest on top. */
    struct attribute *waiting = NULL, *copy;
    int error = MPI_SUCCESS;
    for (const struct attribute *each = from->newest; each && !error; each = each->older) {
        if (!(error = attribute_new(each->keyval, NULL, &copy))) {
            copy->older = waiting;
            waiting = copy;
        }
    }

    while ((copy = waiting)) {
        waiting = copy->older;
        int wanted = false;
        if (!error)
            error = call_copy(from, from_handle, copy, &wanted);
        if (wanted && !error)
            error = add(to, copy);
        else
            attribute_free(copy);
    }
    return error;
}

int attributes_clear(struct attributes *list, enum kind kind, intptr_t handle)
{
    (void)kind;
    int error = MPI_SUCCESS;
    while (list->newest && !error) {
        if (list->newest->dying)
            return error_raise(MPI_ERR_OTHER, "a delete callback of this object is still running");
        error = delete_attribute(list, handle, list->newest);
    }
    return error;
}

void attributes_discard(struct attributes *list)
{
    while (list->newest)
        discard(list, list->newest);
}
