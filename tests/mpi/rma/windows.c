/* The memory and properties of windows, and the errors of one-sided calls.
 * ranks: 1 3
 */
#include "window.h"

static MPI_Info info_of(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static void check_hint(MPI_Win win, const char *key, const char *wanted)
{
    MPI_Info info;
    char value[64] = "";
    int room = sizeof value, found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &room, value, &found);
    CHECK(found && strcmp(value, wanted) == 0);
    MPI_Info_free(&info);
}

static void *attribute(MPI_Win win, int key)
{
    void *value;
    int found = 0;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static int count_deletion(MPI_Win win, int key, void *value, void *state)
{
    (void)win, (void)key, (void)state;
    ++*(int *)value;
    return MPI_SUCCESS;
}

static int deletions, handled;

static void note_error(MPI_Win *win, int *code, ...)
{
    (void)win;
    handled = *code;
}

static void properties(struct window *window)
{
    const int flavours[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE,
                            MPI_WIN_FLAVOR_DYNAMIC};
    MPI_Win win = window->win;
    int dynamic = window->flavour == DYNAMIC, length, key;
    CHECK_EQ(attribute(win, MPI_WIN_BASE), dynamic ? MPI_BOTTOM : window->values);
    CHECK_EQ(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), dynamic ? 0 : 3 * sizeof(int));
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_DISP_UNIT), dynamic ? 1 : sizeof(int));
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), flavours[window->flavour]);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Win_set_attr(win, key, &deletions);
    MPI_Win_delete_attr(win, key);
    MPI_Win_set_attr(win, key, &deletions);
    CHECK_EQ(attribute(win, key), &deletions);
    MPI_Win_free_keyval(&key);

    char name[MPI_MAX_OBJECT_NAME];
    MPI_Win_get_name(MPI_WIN_NULL, name, &length);
    CHECK(strcmp(name, "MPI_WIN_NULL") == 0);
    MPI_Win_set_name(win, "halo  ");
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 4 && strcmp(name, "halo") == 0);
    MPI_Group group;
    MPI_Win_get_group(win, &group);
    MPI_Group_size(group, &length);
    CHECK_EQ(length, size);
    MPI_Group_free(&group);

    MPI_Info info = info_of("no_locks", " True");
    check_hint(win, "no_locks", "false");
    MPI_Win_set_info(win, info);
    check_hint(win, "no_locks", "true");
    check_hint(win, "accumulate_ordering", "rar,raw,war,waw");
    MPI_Info_free(&info);

    MPI_Errhandler handler;
    MPI_Win_get_errhandler(win, &handler);
    CHECK_EQ(handler, MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    CHECK_EQ(handled, MPI_ERR_OTHER);
    MPI_Win_wait(win);
    CHECK_ERROR_CLASS(handled, MPI_ERR_RMA_SYNC);
}

/* Member i has 3 * i bytes, so the first has none. */
static void shared_memory_is_contiguous(void)
{
    MPI_Comm node;
    MPI_Win win;
    MPI_Aint bytes;
    char *mine, *first, *part;
    int member, members, unit;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &member);
    MPI_Comm_size(node, &members);
    MPI_Win_allocate_shared(3 * member, member + 1, MPI_INFO_NULL, node, &mine, &win);
    memset(mine, member, 3 * member);
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQ(bytes, members > 1 ? 3 : 0);
    for (int i = 1; i < members; i++) {
        MPI_Win_shared_query(win, i, &bytes, &unit, &part);
        CHECK(bytes == 3 * i && unit == i + 1 && part == first + 3 * i * (i - 1) / 2);
        CHECK(part[0] == i && part[bytes - 1] == i);
    }
    MPI_Win_shared_query(win, 0, &bytes, &unit, &part);
    CHECK(bytes == 0 && part == first);
    MPI_Win_free(&win);

    MPI_Info apart;
    MPI_Info_create(&apart);
    MPI_Info_set(apart, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(3 * member, 1, apart, node, &mine, &win);
    MPI_Info_free(&apart);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &part);
    CHECK(bytes == 0 && part == NULL);
    MPI_Win_free(&win);
    if (members < size)
        CHECK_ERROR_CLASS(MPI_Win_allocate_shared(1, 1, MPI_INFO_NULL, WORLD, &mine, &win),
                          MPI_ERR_RMA_SHARED);
    MPI_Comm_free(&node);
}

static void memory_is_aligned_and_apart(void)
{
    enum { BLOCKS = 300 };
    char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        MPI_Alloc_mem(i * 7, MPI_INFO_NULL, &blocks[i]);
        random_fill(i, blocks[i], i * 7);
        if (i % 3 == 2)
            MPI_Free_mem(blocks[i - 1]);
    }
    CHECK_ERROR_CLASS(MPI_Free_mem(blocks[2] + 1), MPI_ERR_BASE);
    for (int i = 0; i < BLOCKS; i += i % 3 ? 1 : 2) {
        CHECK(random_matches(i, blocks[i], i * 7));
        CHECK_EQ(MPI_Free_mem(blocks[i]), MPI_SUCCESS);
    }
    CHECK_ERROR_CLASS(MPI_Free_mem(blocks[0]), MPI_ERR_BASE);

    MPI_Info info = info_of("mpi_minimum_memory_alignment", "1048576");
    MPI_Win win;
    MPI_Alloc_mem(10, info, &blocks[0]);
    MPI_Win_allocate(10, 1, info, WORLD, &blocks[1], &win);
    CHECK((uintptr_t)blocks[0] % MIB == 0 && (uintptr_t)blocks[1] % MIB == 0);
    blocks[0][9] = blocks[1][9] = 1;
    MPI_Win_free(&win);
    MPI_Free_mem(blocks[0]);
    const char *const impossible[] = {"96", "-64", "4k", "2147483648"};
    for (int i = 0; i < LENGTH_OF(impossible); i++) {
        MPI_Info_set(info, "mpi_minimum_memory_alignment", impossible[i]);
        CHECK_ERROR_CLASS(MPI_Alloc_mem(10, info, &blocks[0]), MPI_ERR_INFO_VALUE);
        CHECK_ERROR_CLASS(MPI_Win_allocate(10, 1, info, WORLD, &blocks[1], &win),
                          MPI_ERR_INFO_VALUE);
    }
    for (int alignment = 128; alignment <= 8 * KIB; alignment *= 2) {
        char text[16];
        snprintf(text, sizeof text, "%d", alignment);
        MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
        for (int i = 0; i < 20; i++) {
            MPI_Alloc_mem(i / 2 * 1100, info, &blocks[i]);
            CHECK_EQ((uintptr_t)blocks[i] % alignment, 0);
        }
        MPI_Win_allocate(alignment * 5 + 1, 1, info, WORLD, &blocks[20], &win);
        CHECK_EQ((uintptr_t)blocks[20] % alignment, 0);
        MPI_Win_free(&win);
        for (int i = 0; i < 20; i++)
            MPI_Free_mem(blocks[i]);
    }
    MPI_Info_free(&info);
}

static void wrong_windows(void)
{
    const MPI_Aint too_much = (MPI_Aint)1 << 55;
    MPI_Win win = MPI_WIN_NULL;
    void *base;
    CHECK_ERROR_CLASS(MPI_Win_create(&base, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    CHECK_ERROR_CLASS(MPI_Win_create(&base, 1, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_ERROR_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
#ifndef __SANITIZE_ADDRESS__ /* AddressSanitizer ends a program that asks malloc for so much */
    CHECK_ERROR_CLASS(MPI_Alloc_mem(too_much, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
#endif
    CHECK_ERROR_CLASS(
        MPI_Win_allocate(rank == size - 1 ? too_much : 8, 1, MPI_INFO_NULL, WORLD, &base, &win),
        MPI_ERR_NO_MEM);
}

static void wrong_epochs(struct window *window)
{
    MPI_Win win = window->win;
    MPI_Aint disp = at(window, right, 0);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR_CLASS(MPI_Put(&rank, 1, MPI_INT, right, disp, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_unlock(right, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_flush(right, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_lock(-5, right, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_ERROR_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    CHECK_ERROR_CLASS(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);

    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
    CHECK_ERROR_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(right, win);

    MPI_Win_fence(0, win);
    MPI_Win_lock_all(0, win);
    MPI_Win_unlock_all(win);
    CHECK_ERROR_CLASS(MPI_Put(&rank, 1, MPI_INT, right, disp, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);

    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, right, disp, 1, MPI_INT, win);
    CHECK_ERROR_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_ERROR_CLASS(MPI_Put(&rank, 1, MPI_INT, right, disp, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_EQ(window->values[0], left);
}

/* A dynamic window's range is checked at the target, so a flush may be the one to fail. */
static void check_outside(int error, MPI_Win win)
{
    int flush_error = MPI_Win_flush(right, win);
    CHECK_ERROR_CLASS(error ? error : flush_error, MPI_ERR_RMA_RANGE);
}

static void wrong_accesses(struct window *window)
{
    static int many[5000] = {1, 1};
    MPI_Win win = window->win;
    MPI_Aint first = at(window, right, 0), last = at(window, right, 3);
    MPI_Datatype backwards;
    double real = 0;
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    check_outside(MPI_Put(many, 2, MPI_INT, right, last, 2, MPI_INT, win), win);
    check_outside(MPI_Put(many, 5000, MPI_INT, right, first, 5000, MPI_INT, win), win);
    check_outside(MPI_Get(many, 2, MPI_INT, right, last, 2, MPI_INT, win), win);
    check_outside(MPI_Accumulate(many, 2, MPI_INT, right, first, 1, backwards, MPI_SUM, win), win);
    check_outside(MPI_Put(many, 1, MPI_INT, right, INTPTR_MAX, 1, MPI_INT, win), win);
    CHECK_ERROR_CLASS(MPI_Put(many, 2, MPI_INT, right, first, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_ERROR_CLASS(MPI_Get(many, 1, MPI_INT, size, first, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_ERROR_CLASS(MPI_Accumulate(many, 1, MPI_INT, right, first, 1, MPI_INT, MPI_NO_OP, win),
                      MPI_ERR_OP);
    CHECK_ERROR_CLASS(MPI_Accumulate(many, 1, MPI_FLOAT, right, first, 1, MPI_INT, MPI_SUM, win),
                      MPI_ERR_TYPE);
    CHECK_ERROR_CLASS(MPI_Fetch_and_op(many, &real, MPI_DOUBLE, right, first, MPI_BXOR, win),
                      MPI_ERR_OP);
    CHECK_ERROR_CLASS(MPI_Compare_and_swap(many, many, &real, MPI_DOUBLE, right, first, win),
                      MPI_ERR_TYPE);
    CHECK_EQ(MPI_Accumulate(NULL, 0, MPI_BYTE, right, first, 0, MPI_BYTE, MPI_SUM, win),
             MPI_SUCCESS);
    CHECK_EQ(MPI_Put(NULL, 0, MPI_INT, right, last + 100, 0, MPI_INT, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Put(many, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win), MPI_SUCCESS);
    CHECK_ERROR_CLASS(MPI_Win_attach(win, window->values + 1, 1),
                      window->flavour == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    CHECK_EQ(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 4; i++)
        CHECK_EQ(window->values[i], 0);
    MPI_Type_free(&backwards);
}

/* More regions than a rank can publish, reached one by one and then by one datatype. */
static void many_regions(void)
{
    enum { REGIONS = 100 };
    static int cells[2 * REGIONS], in[REGIONS];
    MPI_Aint mine, theirs;
    MPI_Win win;
    MPI_Datatype alternate;
    MPI_Type_vector(REGIONS, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int i = 0; i < REGIONS; i++)
        MPI_Win_attach(win, &cells[2 * i], sizeof(int));
    MPI_Get_address(cells, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < REGIONS; i++) {
        MPI_Put(&i, 1, MPI_INT, right, theirs + 2 * i * (MPI_Aint)sizeof(int), 1, MPI_INT, win);
        MPI_Win_flush(right, win);
    }
    MPI_Get(in, REGIONS, MPI_INT, right, theirs, 1, alternate, win);
    CHECK_EQ(MPI_Win_flush(right, win), MPI_SUCCESS);
    for (int i = 0; i < REGIONS; i++)
        CHECK_EQ(in[i], i);
    MPI_Barrier(WORLD);
    MPI_Win_detach(win, cells);
    CHECK_ERROR_CLASS(MPI_Win_detach(win, cells), MPI_ERR_BASE);
    MPI_Barrier(WORLD);
    MPI_Request request;
    int error = MPI_Rget(in, 1, MPI_INT, right, theirs, 1, MPI_INT, win, &request);
    CHECK_ERROR_CLASS(error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Type_free(&alternate);
}

int main(void)
{
    world_start(MPI_THREAD_SINGLE);
    in_each_flavour(properties, 3);
    CHECK_EQ(deletions, 2 * FLAVOURS);
    in_each_flavour(wrong_epochs, 1);
    in_each_flavour(wrong_accesses, 4);
    RUN(many_regions);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    RUN(shared_memory_is_contiguous);
    RUN(memory_is_aligned_and_apart);
    RUN(wrong_windows);
    return MPI_Finalize();
}
