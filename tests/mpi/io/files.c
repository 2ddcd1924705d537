/* Opening, sizing and describing files, their error handlers, and the classes of what goes wrong.
 * ranks: 1 3
 * layouts: shm+cma mixed
 */
#include <sys/stat.h>

#include "scratch.h"

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

static MPI_File file;

static void check_hint(const char *key, const char *wanted)
{
    MPI_Info info;
    char value[100] = "";
    int found;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    CHECK(found && strcmp(value, wanted) == 0);
    MPI_Info_free(&info);
}

static void test_hints(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", " 0600 ");
    MPI_Info_set(info, "cb_buffer_size", "4096");
    MPI_Info_set(info, "cb_nodes", "-2");
    MPI_Info_set(info, "collective_buffering", "FALSE");
    char prefixed[sizeof path + 4];
    snprintf(prefixed, sizeof prefixed, "ufs:%s", path);
    MPI_File_open(WORLD, prefixed, MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL, info, &file);
    MPI_Info_free(&info);
    struct stat status;
    CHECK(stat(path, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
    check_hint("cb_buffer_size", "4096");
    check_hint("cb_nodes", size == 1 ? "1" : "3");
    check_hint("collective_buffering", "false");
    check_hint("filename", path);
    set_hint(file, "cb_nodes", 1);
    check_hint("cb_nodes", "1");
    check_hint("cb_buffer_size", "4096");
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
    if (rank == 0)
        MPI_File_delete(path, MPI_INFO_NULL);
}

static void check_size(MPI_Offset wanted)
{
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    CHECK_EQ(bytes, wanted);
}

static void test_properties(void)
{
    file = scratch_open();
    MPI_File_preallocate(file, 0);
    MPI_File_preallocate(file, 100);
    MPI_File_preallocate(file, 10);
    check_size(100);
    MPI_File_set_size(file, 7);
    check_size(7);
    int number;
    MPI_File_get_amode(file, &number);
    CHECK_EQ(number, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Group group;
    MPI_File_get_group(file, &group);
    MPI_Group_rank(group, &number);
    CHECK_EQ(number, rank);
    MPI_Group_free(&group);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);

    MPI_Offset displacement;
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    view_in_turns(file, 3, MPI_INT, "external32");
    MPI_File_get_view(file, &displacement, &etype, &filetype, datarep);
    CHECK(displacement == 0 && etype == MPI_INT && strcmp(datarep, "external32") == 0);
    MPI_File_close(&file);
    MPI_Pack_size(1, filetype, WORLD, &number);
    CHECK_EQ(number, 12);
    MPI_Type_free(&filetype);
}

static void test_deleting_after_a_change_of_folder(void)
{
    CHECK(chdir(folder) == 0);
    MPI_File_open(WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    CHECK(chdir("/") == 0);
    MPI_File_close(&file);
    CHECK(access(path, F_OK) != 0);
}

static MPI_File blamed;
static int handled;

static void note_error(MPI_File *which, int *code, ...)
{
    blamed = *which;
    handled = *code;
}

static int try_open(const char *name, int amode)
{
    return MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file);
}

static void test_handlers(void)
{
    MPI_Errhandler handler, inherited;
    MPI_File_create_errhandler(note_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    CHECK_ERROR_CLASS(try_open(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(blamed == MPI_FILE_NULL && handled == MPI_ERR_NO_SUCH_FILE);
    file = scratch_open();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_File_get_errhandler(file, &inherited);
    CHECK(inherited == handler);
    MPI_Errhandler_free(&inherited);
    MPI_Errhandler_free(&handler);
    CHECK_EQ(MPI_File_call_errhandler(file, MPI_ERR_QUOTA), MPI_SUCCESS);
    CHECK(blamed == file && handled == MPI_ERR_QUOTA);
    MPI_File_close(&file);
}

static void test_failures_to_open(void)
{
    CHECK_REFUSED(MPI_File_open(WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                  MPI_ERR_NO_SUCH_FILE, path);
    CHECK_REFUSED(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, path);
    CHECK_ERROR_CLASS(try_open(folder, MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_ERROR_CLASS(try_open(NULL, MPI_MODE_RDONLY), MPI_ERR_ARG);
    CHECK_ERROR_CLASS(try_open(path, MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_ERROR_CLASS(try_open(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_ERROR_CLASS(try_open(path, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
    scratch_fill("", 0);
    CHECK_ERROR_CLASS(try_open(path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL),
                      MPI_ERR_FILE_EXISTS);
    CHECK_ERROR_CLASS(try_open(rank == size - 1 ? "" : path, MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE);
    if (size > 1)
        CHECK_ERROR_CLASS(try_open(path, rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME);
    CHECK_REFUSED(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE, "MPI_FILE_NULL");
}

static void test_bad_permissions(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "rw-------");
    CHECK_REFUSED(MPI_File_open(WORLD, path, MPI_MODE_WRONLY | MPI_MODE_CREATE, info, &file),
                  MPI_ERR_INFO_VALUE, "rw-------");
    MPI_Info_free(&info);
    CHECK(access(path, F_OK) != 0);
    MPI_Barrier(WORLD);
}

/* Each rank reads its own, even where the views interleave; writing them is refused. */
static void test_different_files(void)
{
    char own[sizeof path + 16], letters[100], got[10];
    snprintf(own, sizeof own, "%s%d", path, rank);
    memset(letters, 'a' + rank, sizeof letters);
    int descriptor = open(own, O_WRONLY | O_CREAT, 0600);
    CHECK_EQ(write(descriptor, letters, sizeof letters), sizeof letters);
    close(descriptor);
    CHECK_REFUSED(MPI_File_open(WORLD, own, MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_ERR_NOT_SAME,
                  own);
    CHECK_EQ(try_open(own, MPI_MODE_RDONLY), MPI_SUCCESS);
    view_in_turns(file, 1, MPI_CHAR, "native");
    MPI_File_read_all(file, got, sizeof got, MPI_CHAR, NO_STATUS);
    CHECK(memcmp(got, letters, sizeof got) == 0);
    MPI_File_close(&file);

    CHECK(unlink(own) == 0 && symlink(path, own) == 0);
    CHECK_EQ(try_open(own, MPI_MODE_RDWR), MPI_SUCCESS);
    MPI_File_close(&file);
    CHECK(unlink(own) == 0);
}

static void test_modes_are_enforced(void)
{
    char byte = 0;
    try_open(path, MPI_MODE_RDONLY);
    CHECK_REFUSED(MPI_File_write_all(file, &byte, 1, MPI_CHAR, NO_STATUS), MPI_ERR_READ_ONLY,
                  "MPI_MODE_RDONLY");
    CHECK_ERROR_CLASS(MPI_File_set_size(file, 1), MPI_ERR_READ_ONLY);
    MPI_File_close(&file);
    try_open(path, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    CHECK_ERROR_CLASS(MPI_File_read_ordered(file, &byte, 1, MPI_CHAR, NO_STATUS), MPI_ERR_ACCESS);
    CHECK_ERROR_CLASS(MPI_File_write(file, &byte, 1, MPI_CHAR, NO_STATUS),
                      MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_ERROR_CLASS(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);
}

/* A filetype of three ints from `first`, then one at `second`. */
static int view_two_blocks(int first, int second)
{
    MPI_Datatype type;
    MPI_Type_indexed(2, (int[]){3, 1}, (int[]){first, second}, MPI_INT, &type);
    MPI_Type_commit(&type);
    int error = MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    return error;
}

static void test_disordered_views(void)
{
    file = scratch_open();
    CHECK_ERROR_CLASS(view_two_blocks(-1, 5), MPI_ERR_IO);
    CHECK_ERROR_CLASS(view_two_blocks(5, 0), MPI_ERR_IO);
    CHECK_ERROR_CLASS(view_two_blocks(0, 2), MPI_ERR_IO);
    MPI_File writable = file;
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK_ERROR_CLASS(view_two_blocks(5, 0), MPI_ERR_IO);
    CHECK_EQ(view_two_blocks(0, 2), MPI_SUCCESS);
    MPI_File_close(&file);
    MPI_File_close(&writable);
}

static void test_wrong_arguments(void)
{
    int value = 0;
    MPI_Info none = MPI_INFO_NULL;
    file = scratch_open();
    CHECK_REFUSED(MPI_File_set_view(file, -5, MPI_INT, MPI_INT, "native", none), MPI_ERR_ARG,
                  "disp is -5");
    CHECK_REFUSED(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", none), MPI_ERR_TYPE,
                  "filetype");
    CHECK_REFUSED(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "xdr", none),
                  MPI_ERR_UNSUPPORTED_DATAREP, "xdr");
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", none);
    CHECK_REFUSED(MPI_File_write(file, &value, 3, MPI_BYTE, NO_STATUS), MPI_ERR_TYPE, "3 bytes");
    CHECK_REFUSED(MPI_File_write(file, &value, -1, MPI_INT, NO_STATUS), MPI_ERR_COUNT, "count");
    CHECK_REFUSED(MPI_File_write_at(file, INT64_MAX / 2, &value, 1, MPI_INT, NO_STATUS),
                  MPI_ERR_ARG, "offset");
    CHECK_ERROR_CLASS(MPI_File_read_at_all(file, rank - 1, &value, 1, MPI_INT, NO_STATUS),
                      MPI_ERR_ARG);
    CHECK_REFUSED(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "offset is -1");
    CHECK_REFUSED(MPI_File_seek(file, 0, 12345), MPI_ERR_ARG, "whence");
    CHECK_EQ(position_of(file), 0);
    check_size(0);
    if (size > 1) {
        CHECK_REFUSED(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME, "size");
        const char *datarep = rank ? "external32" : "native";
        CHECK_REFUSED(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, datarep, none), MPI_ERR_NOT_SAME,
                      "datarep");
        MPI_File_seek_shared(file, 5, MPI_SEEK_SET);
        CHECK_REFUSED(MPI_File_seek_shared(file, 1, rank ? MPI_SEEK_SET : MPI_SEEK_CUR),
                      MPI_ERR_NOT_SAME, "whence");
    }

    CHECK_REFUSED(MPI_File_read_all_end(file, &value, NO_STATUS), MPI_ERR_IO, "_begin");
    MPI_File_read_all_begin(file, &value, 1, MPI_INT);
    CHECK_REFUSED(MPI_File_read_all_begin(file, &value, 1, MPI_INT), MPI_ERR_IO, "not ended");
    CHECK_ERROR_CLASS(MPI_File_write_all_end(file, &value, NO_STATUS), MPI_ERR_IO);
    CHECK_EQ(MPI_File_read_all_end(file, &value, NO_STATUS), MPI_SUCCESS);
    MPI_File_close(&file);
}

int main(void)
{
    scratch_start();
    test_hints();
    test_properties();
    test_deleting_after_a_change_of_folder();
    test_handlers();
    test_bad_permissions();
    test_failures_to_open();
    if (size > 1)
        test_different_files();
    test_modes_are_enforced();
    test_disordered_views();
    test_wrong_arguments();
    scratch_finish();
}
