#include "fortran/sections.h"

#include <stdio.h>

#include "fortran/kinds.h"

struct copy {
    struct copy *next;
    struct section section;
    size_t bytes;
    bool written;
    /* What `data` held at the start, if the program goes on meanwhile. It may then change the parts
     * of the section that the call leaves alone, so only what the call changed is given back. */
    char *original;
    _Alignas(max_align_t) char data[];
};

/* Returns whether the section has gaps. */
static bool read_descriptor(const struct descriptor *buffer, struct section *section)
{
    if (!buffer->base)
        return false;
    ptrdiff_t block = (ptrdiff_t)buffer->element_bytes;
    int axes = 0;
    for (int i = 0; i < buffer->rank; i++) {
        ptrdiff_t count = descriptor_count(buffer, i), stride = descriptor_stride(buffer, i);
        if (count <= 0)
            return false;
        if (axes == 0 && stride == block) {
            block *= count;
        } else if (count > 1) {
            section->axes[axes].count = count;
            section->axes[axes++].stride = stride;
        }
    }
    section->base = buffer->base;
    section->block_bytes = (size_t)block;
    section->axis_count = axes;
    return axes > 0 && block > 0;
}

MPI_Count sections_describe(struct sections *sections, const struct descriptor *buffer,
                            MPI_Count count, MPI_Fint *datatype)
{
    struct section section;
    if (sections->error || !read_descriptor(buffer, &section))
        return count;
    MPI_Datatype given = fortran_datatype(*datatype), made;
    sections->error = kith_fortran_section_type(sections->call, &section, count, given, &made);
    if (made == MPI_DATATYPE_NULL)
        return count;
    sections->types[sections->type_count++] = made;
    *datatype = TO_FORTRAN(MPI_Type, made);
    return 1;
}

void sections_require_contiguous(struct sections *sections, const struct descriptor *buffer,
                                 const char *name)
{
    struct section section;
    if (sections->error || !read_descriptor(buffer, &section))
        return;
    char text[128];
    snprintf(text, sizeof text, "%s is an array section with gaps, but must be contiguous", name);
    sections->error = kith_fortran_fail(sections->call, MPI_ERR_BUFFER, text);
}

/* Moves on to the section's next block. `at` holds its index on each axis. */
static char *next_block(const struct section *section, char *block, ptrdiff_t *at)
{
    for (int axis = 0; axis < section->axis_count; axis++) {
        if (++at[axis] < section->axes[axis].count)
            return block + section->axes[axis].stride;
        block -= (at[axis] - 1) * section->axes[axis].stride;
        at[axis] = 0;
    }
    return block;
}

static void take(struct copy *copy)
{
    ptrdiff_t at[FORTRAN_MOST_AXES] = {0};
    char *block = copy->section.base;
    for (size_t done = 0; done < copy->bytes; done += copy->section.block_bytes) {
        memcpy(copy->data + done, block, copy->section.block_bytes);
        block = next_block(&copy->section, block, at);
    }
    if (copy->original)
        memcpy(copy->original, copy->data, copy->bytes);
}

static void give_changes(char *block, const char *data, char *original, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if (data[i] != original[i])
            block[i] = original[i] = data[i];
}

static void give_back(struct copy *copy)
{
    ptrdiff_t at[FORTRAN_MOST_AXES] = {0};
    char *block = copy->section.base;
    size_t bytes = copy->section.block_bytes;
    for (size_t done = 0; copy->written && done < copy->bytes; done += bytes) {
        if (copy->original)
            give_changes(block, copy->data + done, copy->original + done, bytes);
        else
            memcpy(block, copy->data + done, bytes);
        block = next_block(&copy->section, block, at);
    }
}

void *sections_copy(struct sections *sections, const struct descriptor *buffer, bool written)
{
    struct section section;
    if (sections->error || !read_descriptor(buffer, &section) ||
        (sections->error = kith_fortran_check_copyable(sections->call, &section)))
        return buffer->base;
    size_t bytes = section.block_bytes;
    for (int axis = 0; axis < section.axis_count; axis++)
        bytes *= (size_t)section.axes[axis].count;
    bool twice = written && sections->request;
    struct copy *copy = fortran_allocate(sizeof *copy + (twice ? 2 * bytes : bytes));
    *copy =
        (struct copy){sections->copies, section, bytes, written, twice ? copy->data + bytes : NULL};
    sections->copies = copy;
    take(copy);
    return copy->data;
}

static void follow(void *copies, enum request_event event)
{
    for (struct copy *copy = copies, *next; copy; copy = next) {
        next = copy->next;
        if (event == REQUEST_STARTING)
            take(copy);
        else if (event == REQUEST_REPORTED)
            give_back(copy);
        else
            free(copy);
    }
}

void sections_finish(struct sections *sections, MPI_Fint *ierror)
{
    for (int i = 0; i < sections->type_count; i++)
        PMPI_Type_free(&sections->types[i]);
    if (sections->copies && sections->request && !sections->error) {
        MPI_Request request = FROM_FORTRAN(MPI_Request, MPI_Request, *sections->request);
        kith_fortran_watch_request(request, follow, sections->copies);
    } else if (sections->copies) {
        follow(sections->copies, REQUEST_REPORTED);
        follow(sections->copies, REQUEST_FREED);
    }
    if (ierror)
        *ierror = sections->error;
}
