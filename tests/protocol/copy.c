/* Bulk copies move exactly their bytes at every alignment, and the copier follows its trials. */
#include "transport/copier.h"

#include "check.h"

enum { ROOM = 512, LANES_FROM = 16 << 10, MOST = LANES_FROM + 600 };

typedef void copy(enum copy_method method, void *to, const void *from, size_t bytes);

static void take(enum copy_method method, void *to, const void *from, size_t bytes)
{
    static _Alignas(64) unsigned char spoilt[MOST + 128];
    size_t at = 1 + bytes % 65;
    memset(spoilt, 0xdd, at + bytes + 1);
    memcpy(spoilt + at, from, bytes);
    copy_taking(method, to, spoilt + at, bytes);
    CHECK(spoilt[at - 1] == 0xdd && spoilt[at + bytes] == 0xdd);
}

static void fill_for_trial(enum copy_method method, void *to, const void *from, size_t bytes)
{
    (void)method;
    copier_fill(COPY_TRIAL, to, from, bytes);
}

static void copies_at_every_alignment(copy *copy, enum copy_method method)
{
    static _Alignas(64) unsigned char from[ROOM], to[ROOM], wanted[ROOM];
    random_fill(1, from, ROOM);
    for (size_t at = 0; at <= 64; at++) {
        for (size_t bytes = 0; bytes <= 260; bytes++) {
            memset(to, 0xee, ROOM);
            memset(wanted, 0xee, ROOM);
            memcpy(wanted + at, from + 3, bytes);
            copy(method, to + at, from + 3, bytes);
            CHECK(!memcmp(to, wanted, ROOM));
        }
    }
}

static void copies_in_lanes(copy *copy, enum copy_method method)
{
    static _Alignas(64) unsigned char from[MOST], to[MOST + 128];
    random_fill(2, from, MOST);
    for (size_t bytes = LANES_FROM - 1; bytes <= MOST; bytes++) {
        size_t at = 1 + bytes % 67;
        memset(to, 0xee, sizeof to);
        copy(method, to + at, from, bytes);
        CHECK(!memcmp(to + at, from, bytes) && to[at - 1] == 0xee && to[at + bytes] == 0xee);
    }
}

static void grants_the_wish_between_trials(enum copy_method wish)
{
    struct copier copier = {0};
    int manners[COPY_TRIAL + 1] = {0};
    for (int block = 0; block < 10 * COPIER_TRIAL_PERIOD; block++)
        manners[copier_choose(&copier, wish)]++;
    CHECK_EQ(manners[COPY_TRIAL], 10);
    CHECK_EQ(manners[wish], 10 * (COPIER_TRIAL_PERIOD - 1));
}

/* However long the other has won before. */
static void turns_after_two_trials(struct copier *copier, enum copy_method winner)
{
    CHECK(copier_weigh(copier, winner) != winner);
    for (int trial = 0; trial < 100; trial++)
        CHECK_EQ(copier_weigh(copier, winner), winner);
}

int main(void)
{
    copy *const copies[] = {copy_bulk, copy_fetching, take, fill_for_trial};
    for (enum copy_method method = 0; method < COPY_METHODS; method++) {
        for (size_t i = 0; i < sizeof copies / sizeof *copies; i++) {
            copies_at_every_alignment(copies[i], method);
            copies_in_lanes(copies[i], method);
        }
        grants_the_wish_between_trials(method);
    }
    struct copier copier = {0};
    turns_after_two_trials(&copier, COPY_STREAMING);
    turns_after_two_trials(&copier, COPY_CACHED);
    return 0;
}
