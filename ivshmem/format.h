/* How a region is laid out. docs/ivshmem.md describes the same in words.
 *
 * A header page, a table of seats, a table of owners, and then the units that those own. All zero
 * after the header is an empty region. There is no lock: every change is one compare-and-swap that
 * leaves the tables valid, so a process may die or stand still at any instruction. */
#ifndef KITH_IVSHMEM_FORMAT_H
#define KITH_IVSHMEM_FORMAT_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    REGION_VERSION = 1, /* of everything in a region, the rings included */
    REGION_PAGE = 4096,
    REGION_UNIT = 16 << 10,
    REGION_LEAST_BYTES = 1 << 20,
    REGION_BYTES_PER_SEAT = 64 << 10,
    REGION_MOST_SEATS = 4096,
};

#define REGION_MOST_BYTES (UINT64_C(1) << 40)

/* "KITHVM" in memory. The version fills the mark's other two bytes. */
#define REGION_MAGIC UINT64_C(0x4d564854494b)
enum { REGION_VERSION_SHIFT = 48 };

/* Each word goes from 0 to its value once, in this order, and anybody may finish the work. */
struct region_header {
    _Atomic uint64_t mark;
    _Atomic uint64_t bytes;
    _Atomic uint64_t id;    /* random */
    _Atomic uint64_t check; /* of `bytes` and `id` */
};

enum seat_phase {
    SEAT_VACANT,
    SEAT_ACTIVE,
    SEAT_LEFT,    /* it will not touch the region again */
    SEAT_REVOKED, /* it fell silent, and may begin no further write */
    SEAT_FENCED,  /* revoked so long ago that `writing` is final */
};

/* One run of one kernel. Each is all zero where it cannot be told. */
struct machine {
    uint8_t uuid[16]; /* the firmware's, which for a guest is its domain's */
    uint8_t boot[16];
};

/* One process's membership. */
struct seat {
    /* From the top: 28 bits of generation, 4 of phase, and a robust futex, in which the member's
     * kernel reports its death. */
    _Alignas(128) _Atomic uint64_t state;
    _Atomic uint64_t writing; /* the span that the member is storing to, or 0 */
    _Atomic uint64_t heartbeat;

    _Atomic uint32_t described; /* one more than the generation that the rest is of */
    _Atomic uint32_t timeout;   /* in seconds; 0 for none */
    _Atomic uint64_t job;
    _Atomic int32_t rank;
    struct machine machine;
};

enum { SEAT_PHASE_SHIFT = 32, SEAT_GENERATION_SHIFT = 36, SEAT_PHASE_MASK = 0xf };
#define SEAT_DIED UINT64_C(0x40000000) /* FUTEX_OWNER_DIED */

static inline uint32_t seat_generation(uint64_t state)
{
    return (uint32_t)(state >> SEAT_GENERATION_SHIFT);
}

static inline enum seat_phase seat_phase(uint64_t state)
{
    return (enum seat_phase)(state >> SEAT_PHASE_SHIFT & SEAT_PHASE_MASK);
}

static inline uint64_t seat_state(uint32_t generation, enum seat_phase phase, uint32_t futex)
{
    return (uint64_t)generation << SEAT_GENERATION_SHIFT | (uint64_t)phase << SEAT_PHASE_SHIFT |
           futex;
}

/* A unit's owner: 0, or a generation above one more than a seat's number. A unit is also free once
 * that seat has gone on to another generation. */
#define OWNER_EXPOSED UINT64_C(0x80000000) /* programs store to the unit without announcing it */

static inline uint64_t owner_of(uint32_t seat, uint64_t state)
{
    return (uint64_t)seat_generation(state) << 32 | (seat + 1);
}

/* Not checked: it may be past the table. */
static inline uint32_t owner_seat(uint64_t owner)
{
    return (uint32_t)(owner & ~OWNER_EXPOSED) - 1;
}

static inline uint32_t owner_generation(uint64_t owner)
{
    return (uint32_t)(owner >> 32);
}

/* The units that some bytes touch: the first, above the one after the last. */
static inline uint64_t span_of(uint64_t offset, uint64_t bytes)
{
    return offset / REGION_UNIT << 32 | (offset + bytes + REGION_UNIT - 1) / REGION_UNIT;
}

static inline uint32_t span_first(uint64_t span)
{
    return (uint32_t)(span >> 32);
}

static inline uint32_t span_end(uint64_t span)
{
    return (uint32_t)span;
}

#endif
