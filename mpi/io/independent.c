/* One rank's access, with its own system calls. A write touches only the bytes that it was
 * given. */
#include <stdlib.h>

#include "io/access.h"
#include "io/posix.h"

enum {
    STAGE_BYTES = 1 << 20,   /* of scattered memory, packed at a time */
    SIEVE_BYTES = 256 << 10, /* of the file, read at a time with its gaps */
};

/* A pass over a region, with memory that is in one piece. */
struct pass {
    const struct file *file;
    char *memory;
    size_t moved;
    int error;
};

static bool write_piece(void *context, MPI_Count position, size_t bytes)
{
    struct pass *pass = context;
    const struct file *file = pass->file;
    pass->error =
        posix_write(file->descriptor, file->name, pass->memory + pass->moved, bytes, position);
    pass->moved += bytes;
    return !pass->error;
}

static bool read_piece(void *context, MPI_Count position, size_t bytes)
{
    struct pass *pass = context;
    const struct file *file = pass->file;
    size_t got = 0;
    pass->error =
        posix_read(file->descriptor, file->name, pass->memory + pass->moved, bytes, position, &got);
    pass->moved += got;
    return got == bytes;
}

/* Like the visitors, returns false at the end of the file or after an error. */
static bool read_through_sieve(struct pass *pass, struct region part, char *sieve)
{
    MPI_Offset first, end;
    region_bounds(part, &first, &end);
    size_t span = (size_t)(end - first), got = 0;
    if (!region_has_more_pieces(part, span / CALL_WORTH_BYTES + 1))
        return region_walk(part, read_piece, pass);
    pass->error = posix_read(pass->file->descriptor, pass->file->name, sieve, span, first, &got);
    part = region_between(part, first, first + (MPI_Offset)got);
    region_gather(part, sieve, first, pass->memory + pass->moved);
    pass->moved += region_bytes(part);
    return got == span;
}

static bool read_region(struct pass *pass, struct region region)
{
    bool fragmented = region_has_more_pieces(region, region_bytes(region) / CALL_WORTH_BYTES + 1);
    char *sieve = fragmented && region_ascends(region) ? malloc(SIEVE_BYTES) : NULL;
    if (!sieve)
        return region_walk(region, read_piece, pass);
    bool going = true;
    while (going && region.start < region.end) {
        MPI_Offset first = region_position(region, region.start);
        MPI_Offset room = (MPI_Offset)size_min(SIEVE_BYTES, (size_t)(INT64_MAX - first));
        struct region part = region_between(region, first, first + room);
        going = read_through_sieve(pass, part, sieve);
        region.start = part.end;
    }
    free(sieve);
    return going;
}

static bool move_region(struct pass *pass, bool writing, struct region region)
{
    return writing ? region_walk(region, write_piece, pass) : read_region(pass, region);
}

static int move_in_stages(const struct passage *passage, size_t *moved)
{
    size_t bytes = region_bytes(passage->region), room = size_min(bytes, STAGE_BYTES), done = 0;
    struct pass pass = {passage->file, malloc(room), 0, MPI_SUCCESS};
    if (!pass.memory)
        return error_no_memory(room);
    for (bool going = true; going && done < bytes; done += pass.moved) {
        struct region part = passage->region;
        part.start += done;
        part.end = size_min(part.end, part.start + room);
        if (passage->writing)
            data_pack(&passage->data, done, region_bytes(part), pass.memory);
        pass.moved = 0;
        going = move_region(&pass, passage->writing, part);
        if (!passage->writing)
            data_unpack(&passage->data, done, pass.moved, pass.memory);
    }
    free(pass.memory);
    *moved = done;
    return pass.error;
}

static int move(const struct passage *passage, size_t *moved)
{
    if (passage->data.type)
        return move_in_stages(passage, moved);
    struct pass pass = {passage->file, passage->data.base, 0, MPI_SUCCESS};
    move_region(&pass, passage->writing, passage->region);
    *moved = pass.moved;
    return pass.error;
}

int passage_run_alone(const struct passage *passage, size_t *moved)
{
    *moved = 0;
    if (region_bytes(passage->region) == 0)
        return MPI_SUCCESS;
    MPI_Offset first, end;
    region_bounds(passage->region, &first, &end);
    int error = file_begin_access(passage->file, passage->writing, first, end);
    return error ? error : file_end_access(passage->file, passage->writing, move(passage, moved));
}
