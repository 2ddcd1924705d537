#include "fortran/descriptor.h"

const struct descriptor *descriptor_from_c(const struct c_descriptor *array,
                                           struct descriptor *room)
{
    unsigned char type = (unsigned char)array->type; /* the kind is in the upper byte */
    room->base = array->base;
    room->offset = 0;
    room->element_bytes = array->element_bytes;
    room->version = VERSION_WITH_SPAN;
    room->rank = array->base ? (unsigned char)array->rank : 0;
    room->type = type >= OF_INTEGER && type <= OF_COMPLEX ? type : OF_DERIVED_TYPE;
    room->attribute = 0;
    room->span = array->element_bytes ? (ptrdiff_t)array->element_bytes : 1;
    for (int axis = 0; axis < room->rank; axis++)
        if (array->axes[axis].stride % room->span)
            room->span = 1;
    for (int axis = 0; axis < room->rank; axis++) {
        room->axes[axis].stride = array->axes[axis].stride / room->span;
        room->axes[axis].lower = 1;
        room->axes[axis].upper = array->axes[axis].count;
        room->offset -= room->axes[axis].stride;
    }
    return room;
}
