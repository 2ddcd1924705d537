/* Long exchanges at each length where the way of sending changes, and a third rank that is heard in
 * the middle of one.
 *
 * ranks: 2 3
 */
#include "world.h"

enum { ROUNDS = 70 }; /* more than go round the pool, or lie between two trials of the copier */

static const int edges[] = {8, 32, 160, KIB, 2 * KIB, 4 * KIB, 8 * KIB, 32 * KIB};

static void send_seeded(uint64_t seed, int bytes)
{
    char *message = new_message(seed, (size_t)bytes);
    MPI_Send(message, bytes, MPI_BYTE, 1 - rank, 0, WORLD);
    check_message(seed, message, (size_t)bytes);
    free(message);
}

/* Now and then the buffer is a byte too short. */
static void receive_seeded(uint64_t seed, int bytes)
{
    int room = seed % 9 ? bytes : bytes - 1;
    char *buffer = new_blank((size_t)room);
    int error = MPI_Recv(buffer, room, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_ERROR_CLASS(error, room == bytes ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
    check_message(seed, buffer, (size_t)room);
    free(buffer);
}

static void bounce(int bytes, int rounds, int burst)
{
    for (int turn = 0; rank < 2 && turn < 2 * rounds; turn++)
        for (int i = 0; i < burst; i++)
            (turn % 2 == rank ? send_seeded : receive_seeded)((uint64_t)turn * burst + i, bytes);
}

static void answers_at_each_edge(void)
{
    for (int i = 0; i < LENGTH_OF(edges); i++) {
        bounce(edges[i], ROUNDS, 1);
        bounce(edges[i] + 1, ROUNDS, 1);
    }
}

static void streams_at_each_edge(void)
{
    for (int i = 0; i < LENGTH_OF(edges); i++)
        bounce(edges[i] + 1, 1, ROUNDS);
}

static void long_messages(void)
{
    bounce(128 * KIB, 5, 1);
    bounce(MIB + 1, 5, 1);
}

/* Rank 1 goes on answering until rank 0 has heard from rank 2. */
static void a_busy_pair_hears_a_third(void)
{
    int heard = 0;
    bounce(8, ROUNDS, 1);
    if (rank == 2) {
        await_signal(1);
        signal_to(0);
        return;
    }
    if (rank == 1)
        signal_to(2);
    while (!heard) {
        if (rank == 0)
            MPI_Iprobe(2, SIGNAL_TAG, WORLD, &heard, MPI_STATUS_IGNORE);
        int theirs;
        MPI_Sendrecv(&heard, 1, MPI_INT, 1 - rank, 0, &theirs, 1, MPI_INT, 1 - rank, 0, WORLD,
                     MPI_STATUS_IGNORE);
        heard |= theirs;
    }
    if (rank == 0)
        await_signal(2);
}

int main(void)
{
    world_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (size > 2)
        RUN(a_busy_pair_hears_a_third);
    RUN(answers_at_each_edge);
    RUN(streams_at_each_edge);
    RUN(long_messages);
    return MPI_Finalize();
}
