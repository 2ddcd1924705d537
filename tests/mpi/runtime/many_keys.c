/* Info keys, attributes and error classes that come and go at random agree with a plain model.
 * ranks: 1
 */
#include <mpi.h>

#include "values.h"

enum { KEYS = 200, STEPS = 20000 };

/* The keys that are present, oldest first. */
static int order[KEYS], count;

static int place_of(int key)
{
    int place = 0;
    while (place < count && order[place] != key)
        place++;
    return place;
}

static void take_out(int place)
{
    memmove(order + place, order + place + 1, (size_t)(--count - place) * sizeof *order);
}

/* The number of keys drifts up and down. */
static int wants_to_add(uint64_t *seed, int step)
{
    return random_between(seed, 0, 9) < (step / 2000 % 2 ? 1 : 8);
}

static void info_keys_keep_their_order(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    uint64_t seed = 1;
    count = 0;
    for (int step = 0; step < STEPS; step++) {
        int key = random_between(&seed, 0, KEYS - 1), place = place_of(key), keys;
        char text[MPI_MAX_INFO_KEY + 1];
        sprintf(text, "%d", key);
        CHECK_VALUE(info, text, place < count ? text : absent);
        if (wants_to_add(&seed, step)) {
            MPI_Info_set(info, text, text);
            if (place == count)
                order[count++] = key;
        } else if (place < count) {
            MPI_Info_delete(info, text);
            take_out(place);
        }
        if (step % 1000 == 999) {
            MPI_Info old = info;
            MPI_Info_dup(old, &info);
            MPI_Info_free(&old);
        }
        MPI_Info_get_nkeys(info, &keys);
        CHECK_EQ(keys, count);
        if (count) {
            place = random_between(&seed, 0, count - 1);
            MPI_Info_get_nthkey(info, place, text);
            CHECK_EQ(atoi(text), order[place]);
        }
    }
    MPI_Info_free(&info);
}

static int freeing;

static int forget(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    int place = place_of((int)(intptr_t)value);
    CHECK(freeing ? place == count - 1 : place < count);
    take_out(place);
    return MPI_SUCCESS;
}

static void attributes_go_newest_first(void)
{
    int keyvals[KEYS];
    for (int key = 0; key < KEYS; key++)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &keyvals[key], NULL);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    uint64_t seed = 2;
    count = 0;
    for (int step = 0; step < STEPS + 1000; step++) {
        int key = random_between(&seed, 0, KEYS - 1), found;
        void *value;
        MPI_Comm_get_attr(comm, keyvals[key], &value, &found);
        CHECK_EQ(found, place_of(key) < count);
        CHECK(!found || (intptr_t)value == key);
        if (wants_to_add(&seed, step)) {
            MPI_Comm_set_attr(comm, keyvals[key], (void *)(intptr_t)key);
            order[count++] = key;
        } else {
            MPI_Comm_delete_attr(comm, keyvals[key]);
        }
    }
    for (int key = 0; key < KEYS; key++)
        MPI_Comm_free_keyval(&keyvals[key]);
    CHECK(count > KEYS / 2);
    freeing = 1;
    MPI_Comm_free(&comm);
    CHECK_EQ(count, 0);
}

static int set_again(MPI_Comm comm, int keyval, void *value, void *deleted)
{
    *(intptr_t *)deleted = *(intptr_t *)deleted * 10 + (intptr_t)value;
    return value == (void *)1 ? MPI_Comm_set_attr(comm, keyval, (void *)2) : MPI_SUCCESS;
}

static void a_callback_may_set_its_own_key(void)
{
    intptr_t deleted = 0;
    int keyval, found;
    void *value;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, set_again, &keyval, &deleted);
    MPI_Comm_set_attr(comm, keyval, (void *)1);
    MPI_Comm_set_attr(comm, keyval, (void *)3);
    MPI_Comm_get_attr(comm, keyval, &value, &found);
    CHECK(found && value == (void *)3);
    MPI_Comm_free(&comm);
    CHECK_EQ(deleted, 132);
    MPI_Comm_free_keyval(&keyval);
}

static void the_last_class_is_the_highest(void)
{
    uint64_t seed = 3;
    count = 0;
    for (int step = 0; step < STEPS || count; step++) {
        if (step < STEPS && count < KEYS && random_between(&seed, 0, 1)) {
            MPI_Add_error_class(&order[count++]);
        } else if (count) {
            int place = random_between(&seed, 0, count - 1);
            MPI_Remove_error_class(order[place]);
            take_out(place);
        }
        int *last, found;
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
        CHECK_EQ(*last, count ? order[count - 1] : MPI_ERR_LASTCODE);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    info_keys_keep_their_order();
    attributes_go_newest_first();
    a_callback_may_set_its_own_key();
    the_last_class_is_the_highest();
    return MPI_Finalize();
}
