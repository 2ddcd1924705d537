/* mpi/transport/ring.h, and the reuse of a block of the pool.
 *
 * Holds: the reader gets each packet once, whole and in order, and neither side waits for ever.
 * The ring and its marks are small, so both wrap. All payload looks like the mark of the next lap.
 *
 * Stores are never speculated here, so the acquire in ring_passed has no mutation. */

#ifndef LINES
#define LINES 4
#define PACKETS 4
#endif
#define MARKS (LINES + 2)

#define CPUS 2
#define WRITER 0
#define READER 1

#define mark_of(position) ((position) % LINES)            /* or payload, past a packet's first line */
#define head_of(position) (LINES + (position) % LINES)
#define CONSUMED (2 * LINES)
#define BLOCK (CONSUMED + 1)
#define WORDS (BLOCK + 1)
#define loads(c, word) (c == READER && word != CONSUMED)

#define MARK_RELEASE 1
#define MARK_ACQUIRE 2
#define CONSUMED_RELEASE 3
#define NEW_MARKS 4
#define ROOM_CHECK 5
#define ROOM_FOR_SKIP 6
#define SKIP_PACKET 7
#define BLOCK_CHECK 8

#include "memory.pml"

/* A head is the packet's number, and its form: its length in lines, or one of these. */
#define IN_BLOCK (LINES / 2 + 1)
#define SKIP (IN_BLOCK + 1)
#define FORMS 8

#define mark_at(position) (((position) + 1) % MARKS)
#define payload_at(position) mark_at((position) + LINES)
#define left_at(position) (LINES - (position) % LINES)
#define lines_of(form, position) (form == SKIP -> left_at(position) : (form == IN_BLOCK -> 1 : form))

inline publish(form)
{
    store(WRITER, head_of(position), number * FORMS + form, RELAXED);
    store(WRITER, mark_of(position), mark_at(position), has(MARK_RELEASE));
    position = position + lines_of(form, position)
}

proctype writer()
{
    byte number, position, form, skipped, line, block_free_at;
    for (number : 1 .. PACKETS) {
        atomic {
            select (form : 1 .. IN_BLOCK);
            skipped = (lines_of(form, position) > left_at(position) -> left_at(position) : 0)
        }
        form != IN_BLOCK || !has(BLOCK_CHECK) || memory[CONSUMED] >= block_free_at;
        !has(ROOM_CHECK) || memory[CONSUMED] + LINES >=
            position + (has(ROOM_FOR_SKIP) -> skipped : 0) + lines_of(form, position);
        if
        :: skipped && has(SKIP_PACKET) -> publish(SKIP)
        :: else -> position = position + skipped
        fi;
        if
        :: form == IN_BLOCK ->
            store(WRITER, BLOCK, number, RELAXED);
            block_free_at = position + 1
        :: else ->
            for (line : position + 1 .. position + form - 1) {
                store(WRITER, mark_of(line), payload_at(line), RELAXED)
            }
        fi;
        publish(form)
    }
}

/* ring_peek, until it gives a packet. */
inline await_mark()
{
    if
    :: d_step {
        memory[mark_of(position)] == mark_at(position);
        observe(READER, mark_of(position), has(MARK_ACQUIRE))
    }
    :: cpu[READER].seen[mark_of(position)] == mark_at(position) &&
       memory[mark_of(position)] != mark_at(position)
    fi
}

proctype reader()
{
    byte number = 1, position, form, line;
    do
    :: number > PACKETS -> break
    :: else ->
        await_mark();
        load(READER, head_of(position), form, RELAXED);
        d_step { assert(form / FORMS == number); form = form % FORMS }
        expect(READER, head_of(position), number * FORMS + form);
        if
        :: form == SKIP
        :: form == IN_BLOCK -> expect(READER, BLOCK, number)
        :: else ->
            for (line : position + 1 .. position + form - 1) {
                expect(READER, mark_of(line), payload_at(line))
            }
        fi;
        for (line : position .. position + lines_of(form, position) - 1) {
            if
            :: has(NEW_MARKS) -> store(READER, mark_of(line), mark_at(line), RELAXED)
            :: else
            fi
        }
        atomic {
            position = position + lines_of(form, position);
            number = number + (form != SKIP);
            form = 0;
            line = 0
        }
        store(READER, CONSUMED, position, has(CONSUMED_RELEASE))
    od
}

init
{
    atomic { read_mutation(); run writer(); run reader() }
}
