/* Membership and the allocator, with members that race, die and stand still. */
#include <sys/resource.h>

#include "emulation.h"
#include "ivshmem/seats.h"
#include "scratch.h"

enum { NEVER = 0, A_SECOND = 1, A_MINUTE = 60, SLEEPERS_JOB = 7 };

static const struct machine unknown, first_boot = {{1}, {1}}, second_boot = {{1}, {2}},
                                     other_guest = {{2}, {3}};

static struct region_state inspect(void)
{
    struct region_state state;
    CHECK(region_inspect(path, &state, &why));
    return state;
}

static void check_all_can_be_had(void)
{
    struct region_member member;
    join(&member, NEVER, unknown);
    claim(&member, inspect().bytes, 0);
    CHECK_EQ(inspect().free_bytes, 0);
    member_leave(&member);
    struct region_state state = inspect();
    CHECK(state.jobs == 0 && state.ranks == 0 && state.free_bytes == state.bytes);
    for (uint32_t seat = 0; seat < region.seat_count; seat++)
        CHECK_EQ(seat_phase(region.seats[seat].state), SEAT_VACANT);
}

static void churn(uint64_t seed, int rounds)
{
    struct region_member member;
    join(&member, A_MINUTE, unknown);
    for (int round = 0; round < rounds; round++) {
        uint64_t bytes = (uint64_t)random_between(&seed, 1, 5 * REGION_UNIT);
        uint64_t offset = claim(&member, bytes, round % 2 ? CLAIM_EXPOSED : 0);
        char *memory = region.base + offset;
        CHECK(memory[0] == 0 && memory[bytes - 1] == 0);
        random_fill(seed, memory, bytes);
        sched_yield();
        CHECK(random_matches(seed, memory, bytes));
        member_release(&member, offset, bytes);
    }
    member_leave(&member);
}

static void rivals_never_overlap(void)
{
    make_blank_region(2 * MIB);
    for (uint64_t seed = 1; seed <= 4; seed++) {
        if (child_start() == 0) {
            adopt_region();
            churn(seed, 200);
            _exit(0);
        }
    }
    children_succeed();
    adopt_region();
    check_all_can_be_had();
}

static void killed_at_any_moment(void)
{
    make_region(2 * MIB);
    uint64_t seed = 1;
    for (int round = 0; round < 40; round++) {
        pid_t child = child_start();
        if (child == 0)
            churn(seed, INT32_MAX);
        usleep((useconds_t)random_between(&seed, 0, 2000));
        kill(child, SIGKILL);
        CHECK(WIFSIGNALED(status_of(child)));
        struct region_state state = inspect();
        CHECK_EQ(state.free_bytes, state.bytes);
        /* One that died as it sat down is only silent. */
        CHECK(region_bury(path, NULL, &why));
    }
    check_all_can_be_had();
}

static void dead_inside_the_allocator(void)
{
    make_region(32 * MIB);
    pid_t child = child_start();
    if (child == 0) {
        struct region_member member;
        join(&member, NEVER, unknown);
        uintptr_t middle = (uintptr_t)&region.owners[region.unit_count / 2];
        mprotect((void *)(middle - middle % REGION_PAGE), REGION_PAGE, PROT_READ);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        claim(&member, inspect().bytes, 0);
        _exit(0);
    }
    CHECK(WIFSIGNALED(status_of(child)));
    CHECK(region.owners[region.first_unit] && !region.owners[region.unit_count - 1]);
    check_all_can_be_had();
}

enum doing { NOTHING, WRITING_A_UNIT, USING_A_WINDOW };

static void join_sleepers_job(struct region_member *member)
{
    struct member_terms terms = terms_of(A_SECOND, first_boot);
    terms.job = SLEEPERS_JOB;
    CHECK(member_join(&region, &terms, member, &why));
}

/* After this, the sleeper's job cannot go on. */
static void lose_sleepers_peer(void)
{
    pid_t peer = child_start();
    if (peer == 0) {
        struct region_member member;
        join_sleepers_job(&member);
        _exit(0);
    }
    CHECK_EQ(status_of(peer), 0);
}

/* It has all the memory, stands still, and on resuming goes on with what it was doing. */
static pid_t start_sleeper(enum doing doing)
{
    make_region(MIB);
    pid_t child = child_start();
    if (child) {
        CHECK(WIFSTOPPED(status_of(child)));
        return child;
    }
    struct region_member member;
    join_sleepers_job(&member);
    uint64_t window = doing == USING_A_WINDOW ? claim(&member, REGION_UNIT, CLAIM_EXPOSED) : 0;
    uint64_t bytes = inspect().free_bytes, start = claim(&member, bytes, 0);
    uint64_t unit = start + 7 * REGION_UNIT;
    if (doing == WRITING_A_UNIT)
        member_announce(&member, span_of(unit, REGION_UNIT));
    raise(SIGSTOP);
    if (doing != NOTHING)
        memset(region.base + (window ? window : unit), 0xff, REGION_UNIT);
    member_announce(&member, span_of(start, bytes));
    memset(region.base + start, 0xff, bytes);
    _exit(0);
}

static void resumed_harms_nobody(enum doing doing)
{
    pid_t sleeper = start_sleeper(doing);
    lose_sleepers_peer();
    struct region_member member;
    join(&member, NEVER, other_guest);
    uint64_t units[MIB / REGION_UNIT], count = 0;
    while (member_claim(&member, REGION_UNIT, CLAIM_PATIENT, &units[count], &why)) {
        random_fill(count, region.base + units[count], REGION_UNIT);
        count++;
    }
    struct region_state state = inspect();
    CHECK_EQ(state.held_bytes, doing == NOTHING ? 0 : REGION_UNIT);
    CHECK_EQ(count * REGION_UNIT + state.held_bytes, state.bytes);
    kill(sleeper, SIGCONT);
    CHECK_EQ(WEXITSTATUS(status_of(sleeper)), STATUS_LOST);
    while (count--)
        CHECK(random_matches(count, region.base + units[count], REGION_UNIT));
    member_leave(&member);
    check_all_can_be_had();
}

static void paused_while_idle(void)
{
    resumed_harms_nobody(NOTHING);
}

static void paused_while_writing(void)
{
    resumed_harms_nobody(WRITING_A_UNIT);
}

static void paused_with_a_window(void)
{
    resumed_harms_nobody(USING_A_WINDOW);
}

static void a_stopped_job_keeps_its_memory(void)
{
    pid_t sleeper = start_sleeper(NOTHING);
    static struct region_member rival;
    join(&rival, NEVER, other_guest);
    uint64_t offset;
    CHECK(!member_claim(&rival, 1, CLAIM_PATIENT, &offset, &why));
    uint32_t ranks;
    CHECK(region_count_ranks(path, first_boot.uuid, &ranks, &why) && ranks == 1);
    kill(sleeper, SIGCONT);
    CHECK_EQ(status_of(sleeper), 0);
}

static void ranks_of_no_known_guest_may_be_in_any(void)
{
    static const uint8_t third_guest[16] = {3};
    struct region_member known, stray;
    uint32_t ranks;
    make_region(MIB);
    join(&known, NEVER, first_boot);
    CHECK(region_count_ranks(path, third_guest, &ranks, &why) && ranks == 0);
    join(&stray, NEVER, unknown);
    CHECK(region_count_ranks(path, third_guest, &ranks, &why) && ranks == 1);
    member_leave(&stray);
    member_leave(&known);
    CHECK(region_count_ranks(path, first_boot.uuid, &ranks, &why) && ranks == 0);
}

static atomic_bool is_ending;

static void end_slowly(const char *reason)
{
    is_ending = true;
    usleep(100000);
    exit_as_lost(reason);
}

enum next_step { ANNOUNCING, RELEASING, LEAVING, STORING_TO_A_WINDOW };

static _Noreturn void go_on_after_a_stop(enum next_step step)
{
    static struct region_member member;
    struct member_terms terms = terms_of(NEVER, unknown);
    terms.lost = end_slowly;
    CHECK(member_join(&region, &terms, &member, &why));
    uint64_t unit = claim(&member, REGION_UNIT, CLAIM_EXPOSED);
    raise(SIGSTOP);
    if (step == ANNOUNCING)
        member_announce(&member, span_of(unit, REGION_UNIT));
    else if (step == RELEASING)
        member_release(&member, unit, REGION_UNIT);
    else if (step == LEAVING)
        member_leave(&member);
    while (step == STORING_TO_A_WINDOW && !is_ending)
        usleep(1000);
    memset(region.base + unit, 0xff, REGION_UNIT);
    _exit(0);
}

/* Another device takes the address. In guests of one image, the same seat in it may well have the
 * same generation and thread id. */
static void the_next_region_is_left_alone(void)
{
    static char before[MIB];
    for (enum next_step step = ANNOUNCING; step <= STORING_TO_A_WINDOW; step++) {
        make_region(MIB);
        pid_t child = child_start();
        if (child == 0)
            go_on_after_a_stop(step);
        CHECK(WIFSTOPPED(status_of(child)));
        region.seats[0].job++;
        memcpy(before, region.base, MIB);
        kill(child, SIGCONT);
        int status = status_of(child);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == STATUS_LOST);
        CHECK_EQ(memcmp(before, region.base, MIB), 0);
    }
}

static void a_later_boot_proves_death(void)
{
    start_sleeper(USING_A_WINDOW);
    static struct region_member member, witness;
    join(&member, NEVER, other_guest);
    struct member_terms terms = member.terms;
    terms.machine = second_boot;
    CHECK(member_join(&region, &terms, &witness, &why));
    claim(&member, inspect().bytes, CLAIM_PATIENT);
}

static void the_host_proves_death(void)
{
    start_sleeper(USING_A_WINDOW);
    struct region_member running;
    join(&running, NEVER, second_boot);
    CHECK(region_bury(path, other_guest.uuid, &why));
    CHECK_EQ(inspect().free_bytes, 0);
    member_leave(&running);
    CHECK(region_bury(path, first_boot.uuid, &why));
    check_all_can_be_had();
}

static void the_living_keep_their_memory(void)
{
    make_region(MIB);
    static struct region_member owner, rival;
    join(&owner, A_MINUTE, first_boot);
    claim(&owner, inspect().bytes, 0);
    join(&rival, NEVER, second_boot);
    uint64_t offset;
    CHECK(!member_claim(&rival, 1, CLAIM_PATIENT, &offset, &why));
    CHECK_CONTAINS(why.text, "0 are free");
    CHECK(region_bury(path, first_boot.uuid, &why));
    CHECK_EQ(inspect().jobs, 2);
}

static void seats_run_out(void)
{
    enum { SEATS = MIB / REGION_BYTES_PER_SEAT };
    static struct region_member members[SEATS + 1];
    make_region(MIB);
    for (int i = 0; i < SEATS; i++)
        join(&members[i], NEVER, unknown);
    struct member_terms terms = terms_of(NEVER, unknown);
    CHECK(!member_join(&region, &terms, &members[SEATS], &why));
    CHECK_CONTAINS(why.text, "16 seats");
    member_leave(&members[3]);
    CHECK(member_join(&region, &terms, &members[SEATS], &why));
}

/* Damage after the tables were checked. The values are small, so that they refer to each other. */
static void damaged_tables_lead_nowhere_else(void)
{
    make_region(MIB);
    static struct region_member member;
    join(&member, NEVER, unknown);
    for (uint64_t seed = 0, round = 0; round < 2000; round++) {
        for (uint32_t number = 1; number < region.seat_count; number++) {
            struct seat *seat = &region.seats[number];
            uint64_t phase = random_next(&seed) % 8;
            seat->state = seat_state(random_next(&seed) % 2, phase == SEAT_REVOKED ? 0 : phase,
                                     (uint32_t)random_next(&seed));
            seat->writing = random_next(&seed) >> random_next(&seed) % 64;
            seat->described = random_next(&seed) % 3;
            seat->job = random_next(&seed) % 6;
        }
        for (uint32_t unit = 0; unit < region.unit_count; unit++)
            region.owners[unit] = random_next(&seed) & (round % 2 ? 0x18000001f : UINT64_MAX);
        seats_sweep(&region, &first_boot, 1);
        uint64_t offset;
        if (member_claim(&member, REGION_UNIT, 0, &offset, &why))
            CHECK(offset >= region.first_unit * REGION_UNIT && offset + REGION_UNIT <= MIB);
    }
}

/* They mostly wait, so they run at once. */
int main(void)
{
    enum { NEEDING_ROBUST_FUTEXES = 5 }; /* the first so many */
    void (*const tests[])(void) = {killed_at_any_moment,
                                   dead_inside_the_allocator,
                                   paused_while_idle,
                                   paused_while_writing,
                                   paused_with_a_window,
                                   rivals_never_overlap,
                                   a_stopped_job_keeps_its_memory,
                                   ranks_of_no_known_guest_may_be_in_any,
                                   the_next_region_is_left_alone,
                                   a_later_boot_proves_death,
                                   the_host_proves_death,
                                   the_living_keep_their_memory,
                                   seats_run_out,
                                   damaged_tables_lead_nowhere_else};
    size_t first = under_qemu_user() ? NEEDING_ROBUST_FUTEXES : 0;
    for (size_t i = first; i < sizeof tests / sizeof *tests; i++) {
        if (child_start() == 0) {
            tests[i]();
            _exit(0);
        }
    }
    children_succeed();
    return 0;
}
