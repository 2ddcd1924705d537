/* The ring gives back exactly what went in, even when every payload is made of the marks that the
 * reader will look for a lap later, and across the wrap of the 32-bit mark. */
#include "transport/ring.h"

#include "check.h"

enum { BYTES = 2048, PACKETS = 200000, QUEUE = 64 };

static struct {
    _Alignas(struct ring) char bytes[BYTES];
} memory;

static struct packet {
    size_t bytes;
    uint32_t words[BYTES / sizeof(uint32_t)];
} sent[QUEUE];

static bool write_packet(struct ring_end *writer, struct packet *packet, size_t bytes)
{
    struct ring_line *line = ring_claim(writer, ring_lines_for(bytes));
    if (!line)
        return false;
    ring_take_ahead(writer);
    packet->bytes = bytes;
    for (size_t i = 0; i < bytes / sizeof(uint32_t) + 1; i++) {
        size_t lines_on = (i * sizeof(uint32_t) + RING_LINE_PAYLOAD) / RING_LINE;
        packet->words[i] = (uint32_t)(writer->position + writer->capacity + 1) + (uint32_t)lines_on;
    }
    memcpy(ring_payload(line), packet->words, bytes);
    ring_publish(writer, ring_lines_for(bytes), bytes, RING_INLINE);
    return true;
}

static const struct ring_line *next_packet(struct ring_end *reader)
{
    const struct ring_line *line = ring_peek(reader);
    if (!line || ring_line_place(line) != RING_SKIP)
        return line;
    ring_consume(reader, reader->capacity - reader->index);
    return ring_peek(reader);
}

static void trial(uint64_t seed, int64_t first_position)
{
    memset(&memory, 0, sizeof memory);
    struct ring_end writer = ring_end_at(&memory, BYTES);
    writer.position = first_position;
    writer.ring->consumed = first_position;
    struct ring_end reader = writer;
    int longest = (int)ring_longest_payload(&writer);
    for (int written = 0, read = 0; read < PACKETS;) {
        for (int burst = random_between(&seed, 0, 6); burst > 0; burst--) {
            bool wrote = write_packet(&writer, &sent[written % QUEUE],
                                      (size_t)random_between(&seed, 0, longest));
            CHECK(wrote || written > read);
            written += wrote;
        }
        for (int burst = random_between(&seed, 0, 8); burst > 0; burst--) {
            const struct ring_line *line = next_packet(&reader);
            CHECK_EQ(line != NULL, read < written);
            if (!line)
                break;
            const struct packet *packet = &sent[read++ % QUEUE];
            CHECK_EQ(ring_line_bytes(line), packet->bytes);
            CHECK(!memcmp(ring_payload(line), packet->words, packet->bytes));
            ring_consume(&reader, ring_lines_for(packet->bytes));
        }
    }
}

int main(void)
{
    trial(1, 0);
    trial(2, (INT64_C(1) << 32) - 100);
    return 0;
}
