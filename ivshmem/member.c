/* Taking a seat and keeping it. */
#include "ivshmem/member.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ivshmem/patience.h"
#include "ivshmem/removal.h"
#include "ivshmem/seats.h"
#include "locality/clock.h"
#include "locality/thread.h"

/* The launcher is left to say which rank died, and how. */
enum { LAUNCHERS_TICKS = 3 * TICKS_PER_SECOND };

_Static_assert(SEAT_DIED == FUTEX_OWNER_DIED, "the kernel sets this bit");

static _Noreturn void lose_region(const struct region_member *member)
{
    removal_cut_off(&member->region->mapping);
    member->terms.lost(
        "this rank has lost its region: the device was unplugged, or the rank's seat "
        "in it was overwritten");
    abort();
}

/* A revoked member keeps its mapping, through which its kernel will report its death. */
void member_lose(const struct region_member *member)
{
    if (member->seat->job != member->terms.job || seat_phase(member->seat->state) < SEAT_REVOKED)
        lose_region(member);
    member->terms.lost("this rank was silent for KITH_IVSHMEM_TIMEOUT, as in a paused VM, and was "
                       "taken for dead");
    abort();
}

static bool take_seat(struct region_member *member)
{
    for (uint32_t number = 0; number < member->region->seat_count; number++) {
        struct seat *seat = &member->region->seats[number];
        uint64_t found = seat->state;
        member->state = seat_state(seat_generation(found), SEAT_ACTIVE, (uint32_t)gettid());
        if (seat_phase(found) == SEAT_VACANT &&
            atomic_compare_exchange_strong(&seat->state, &found, member->state)) {
            member->seat = seat;
            return true;
        }
    }
    return false;
}

/* When this thread ends, as it does with its process, the kernel marks the seat for every guest to
 * see. Where it will not, the member just falls silent. */
static void insure(struct region_member *member)
{
    size_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint32_t) : 0;
    struct robust_list_head *head = &member->robust_head;
    head->futex_offset =
        (long)((uintptr_t)&member->seat->state + low_half - (uintptr_t)&member->robust_entry);
    head->list.next = &member->robust_entry;
    member->robust_entry.next = &head->list;
    syscall(SYS_set_robust_list, head, sizeof *head);
}

static void describe(const struct region_member *member)
{
    struct seat *seat = member->seat;
    seat->writing = 0;
    seat->job = member->terms.job;
    seat->rank = member->terms.rank;
    seat->timeout = member->terms.timeout;
    seat->machine = member->terms.machine;
    seat->described = seat_generation(member->state) + 1;
}

static bool kernel_runs(const struct region_member *member, const struct seat *seat)
{
    static const struct machine unknown;
    const uint8_t *boot = member->terms.machine.boot;
    return (memcmp(boot, unknown.boot, sizeof unknown.boot) != 0 &&
            memcmp(boot, seat->machine.boot, sizeof unknown.boot) == 0) ||
           member->terms.kernel_answers(seat->rank);
}

/* A stopped rank's heart stands still too. Its kernel would report its death, so it is waited for:
 * the second half of its timeout counts only while that kernel does not answer. */
static void judge(const struct region_member *member, uint32_t number)
{
    struct vigil *vigil = &member->vigils[number];
    uint32_t half = vigil->timeout_ticks / 2;
    if (seat_is_running(vigil->state) && half && vigil->silent_ticks > half &&
        kernel_runs(member, &member->region->seats[number]))
        vigil->silent_ticks = half;
    seat_judge(member->region, number, vigil);
}

static void watch_job(const struct region_member *member)
{
    const struct vm_region *region = member->region;
    seats_watch(region, member->vigils);
    if (member->seat->state != member->state)
        member_lose(member);
    for (uint32_t number = 0; number < region->seat_count; number++) {
        const struct vigil *vigil = &member->vigils[number];
        if (vigil->job != member->terms.job || &region->seats[number] == member->seat)
            continue;
        judge(member, number);
        bool revoked = seat_phase(vigil->state) >= SEAT_REVOKED;
        if (!revoked && !(vigil->state & SEAT_DIED && vigil->silent_ticks >= LAUNCHERS_TICKS))
            continue;
        struct reason why;
        reason_write(&why, "rank %d %s", (int)region->seats[number].rank,
                     revoked ? "was silent for KITH_IVSHMEM_TIMEOUT, and its kernel does not "
                               "answer: its VM is dead or paused"
                             : "has died");
        member->terms.lost(why.text);
    }
}

/* Returns only if the member still has its region. */
static bool is_dismissed_within_a_tick(const struct region_member *member)
{
    struct pollfd events[] = {{member->dismissal, POLLIN, 0}, {member->removals, POLLIN, 0}};
    int64_t end = clock_running() + TICK_NANOSECONDS;
    int ready;
    do {
        ready = clock_poll(events, sizeof events / sizeof *events, end);
        if (removal_has_happened(&member->region->mapping, member->removals))
            lose_region(member);
    } while (ready > 0 && !events[0].revents && clock_running() < end);
    member_check(member);
    return events[0].revents;
}

static void *keep_seat(void *argument)
{
    struct region_member *member = argument;
    removal_prepare_thread();
    struct patience patience = {0};
    while (!take_seat(member) && patience_wait(member, &patience))
        ;
    patience_end(&patience);
    struct seat *seat = member->seat;
    if (seat) {
        insure(member);
        describe(member);
    }
    sem_post(&member->seated);
    if (!seat)
        return NULL;
    while (!is_dismissed_within_a_tick(member)) {
        seat->heartbeat++;
        watch_job(member);
    }
    /* The seat's next member may have the same thread id, in another guest. */
    member->robust_head.list.next = &member->robust_head.list;
    uint32_t generation = seat_generation(member->state);
    for (uint64_t state = member->state; seat_generation(state) == generation;)
        if (atomic_compare_exchange_strong(&seat->state, &state,
                                           seat_state(generation, SEAT_LEFT, 0)))
            break;
    return NULL;
}

static bool start_keeper(struct region_member *member, struct reason *why)
{
    sem_init(&member->seated, 0, 0);
    if (!thread_start(keep_seat, member, &member->keeper, why))
        return false;
    TEMP_FAILURE_RETRY(sem_wait(&member->seated));
    if (member->seat)
        return true;
    pthread_join(member->keeper, NULL);
    return refuse(why, "all of its %u seats for ranks are taken", member->region->seat_count);
}

static void release(struct region_member *member)
{
    free(member->vigils);
    if (member->dismissal >= 0)
        close(member->dismissal);
    if (member->removals >= 0)
        close(member->removals);
}

bool member_join(const struct vm_region *region, const struct member_terms *terms,
                 struct region_member *member, struct reason *why)
{
    *member = (struct region_member){.region = region, .terms = *terms};
    member->vigils = calloc(region->seat_count, sizeof(struct vigil));
    member->removals = removal_listen(&region->mapping);
    member->dismissal = eventfd(0, EFD_CLOEXEC);
    seats_sweep(region, &terms->machine, terms->job);
    if (member->vigils && member->dismissal >= 0 ? start_keeper(member, why)
                                                 : refuse(why, "no memory or descriptor is left"))
        return true;
    release(member);
    return false;
}

void member_leave(struct region_member *member)
{
    eventfd_write(member->dismissal, 1);
    pthread_join(member->keeper, NULL);
    release(member);
    seats_sweep(member->region, &member->terms.machine, member->terms.job);
}
