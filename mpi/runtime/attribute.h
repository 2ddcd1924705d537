/* Attributes cached on communicators, datatypes and windows, and their keys.
 *
 * `kind` and `handle` name the object that owns the list, for the callbacks. These calls leave the
 * engine to run them. */
#ifndef KITH_ATTRIBUTE_H
#define KITH_ATTRIBUTE_H

#include "abi/abi.h"

/* All zero is an empty list. */
struct attributes {
    struct attribute *newest;
    void *by_keyval; /* a tsearch tree */
};

/* The user's callback, of the type that goes with `kind`, or one of the predefined constants. */
typedef void attribute_callback(void);

/* What a callback is told, besides where its results go. */
struct attribute_call {
    attribute_callback *function;
    enum kind kind;
    intptr_t handle;
    int keyval;
    void *extra_state;
    void *value;
};

/* Calls the callbacks of a keyval that another language made. */
struct keyval_proxy {
    int (*copy)(const struct attribute_call *call, void **copy, int *wanted);
    int (*delete)(const struct attribute_call *call);
    bool integers; /* it sees values as Fortran does */
};

int keyval_create(enum kind kind, attribute_callback *copy, attribute_callback *delete,
                  void *extra_state, int *keyval);
int keyval_free(enum kind kind, int *keyval);

/* For a keyval that has just been made. Returns its kind. */
enum kind keyval_set_proxy(int keyval, const struct keyval_proxy *proxy);

int attributes_set(struct attributes *list, enum kind kind, intptr_t handle, int keyval,
                   void *value);
int attributes_get(const struct attributes *list, enum kind kind, int keyval, void *value,
                   int *found);
int attributes_delete(struct attributes *list, enum kind kind, intptr_t handle, int keyval);

/* Fortran's values are integers. C reads such a one through a pointer to it, and Fortran reads a
 * pointer of C's as an address. */
int attributes_set_integer(struct attributes *list, enum kind kind, intptr_t handle, int keyval,
                           MPI_Aint value);
int attributes_get_integer(const struct attributes *list, enum kind kind, int keyval,
                           MPI_Aint *value, int *found);

/* Fills the empty list `to` through the copy callbacks. After a failure the caller clears it. */
int attributes_copy(const struct attributes *from, enum kind kind, intptr_t from_handle,
                    struct attributes *to);

/* Deletes them all, newest first, and stops at a callback that fails. */
int attributes_clear(struct attributes *list, enum kind kind, intptr_t handle);

/* Forgets them all, with no callback. */
void attributes_discard(struct attributes *list);

#endif
