/* Types that a program builds by wrapping the previous one again and again.
 *
 * usage: nested LEVELS
 */
#include <mpi.h>

#include "check.h"

/* Each level adds up to 12 bytes, with gaps, before the previous level or after it. */
static MPI_Datatype grow(int levels, int *places, int *first, int *end)
{
    enum { MOST_ADDED = 12 };
    uint64_t seed = 1;
    MPI_Datatype type;
    MPI_Type_contiguous(0, MPI_BYTE, &type);
    for (int level = 0; level < levels; level++) {
        int added = level % 7 ? 1 : random_between(&seed, 1, MOST_ADDED);
        int before = random_between(&seed, 0, added), lengths[MOST_ADDED + 1];
        MPI_Aint at[MOST_ADDED + 1];
        MPI_Datatype types[MOST_ADDED + 1], inner = type;
        *first -= before;
        for (int i = 0; i <= added; i++) {
            int index = i < before ? *first + i : i > before ? (*end)++ : -1;
            if (index >= 0)
                places[index] = 3 * index + random_between(&seed, 0, 1);
            lengths[i] = 1;
            at[i] = index < 0 ? 0 : places[index];
            types[i] = index < 0 ? inner : MPI_BYTE;
        }
        MPI_Type_create_struct(added + 1, lengths, at, types, &type);
        MPI_Type_free(&inner);
    }
    MPI_Type_commit(&type);
    return type;
}

/* A view shows where each byte of its filetype lies, from any offset. */
static void find_every_byte(int levels)
{
    int *places = calloc(8 * (size_t)levels, sizeof *places), first = 4 * levels, end = first;
    CHECK(places);
    MPI_Datatype type = grow(levels, places, &first, &end);
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK_EQ(MPI_File_set_view(file, 0, MPI_BYTE, type, "native", MPI_INFO_NULL), MPI_SUCCESS);
    for (int index = first; index < end; index++) {
        MPI_Offset place;
        MPI_File_get_byte_offset(file, index - first, &place);
        CHECK_EQ(place, places[index]);
    }
    MPI_File_close(&file);
    MPI_Type_free(&type);
    free(places);
}

static void convert_through_duplicates(int levels)
{
    MPI_Datatype type;
    MPI_Type_dup(MPI_2INT, &type);
    for (int level = 0; level < levels; level++) {
        MPI_Datatype inner = type;
        MPI_Type_dup(inner, &type);
        MPI_Type_free(&inner);
    }
    MPI_Aint bytes = 2 * (MPI_Aint)sizeof(int) * levels, position = 0;
    char *native = calloc(2, (size_t)bytes), *external = native + bytes;
    CHECK(native);
    native[bytes - 4] = 7;
    MPI_Pack_external("external32", native, levels, type, external, bytes, &position);
    CHECK(position == bytes && external[bytes - 1] == 7);
    MPI_Type_free(&type);
    free(native);
}

__attribute__((noinline)) static void measured(int levels)
{
    find_every_byte(levels);
    convert_through_duplicates(levels);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    measured((int)strtol(argv[1], NULL, 10));
    return MPI_Finalize();
}
