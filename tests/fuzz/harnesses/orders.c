/* One-sided orders that were forged in a region, and the datatypes that they describe, touch
 * nothing outside the window.
 *
 * sources: PROTOCOL mpi/rma/server.c mpi/rma/order.c mpi/rma/access.c mpi/rma/errand.c
 * mpi/rma/dynamic.c mpi/rma/ranges.c mpi/datatype/export.c mpi/datatype/typemap.c
 * mpi/datatype/layout.c mpi/datatype/pack.c mpi/datatype/blocks*.c mpi/datatype/datatype.c
 * mpi/runtime/object.c
 */
#include "calls/rma.h"
#include "datatype/typemap.h"
#include "rank.h"
#include "rma/alloc_mem.h"
#include "rma/order.h"
#include "rma/server.h"

enum { WINDOW_BYTES = 4096, ROOM = 32, LONGEST_WALK = 1 << 16 };
enum { NO_BASIC, BASIC_WORD, BASIC_PAIR, BASIC_MARKER };

/* A description may be as long as a program likes. */
const size_t largest_request = SIZE_MAX;

/* A message of the window's communicator, which its payload follows; or with `grants`, the answer
 * to an offer. */
struct step {
    uint16_t bytes;
    uint8_t tag, grants;
    int32_t source;
};

struct datatype *datatype_of_number(unsigned number)
{
    static struct datatype types[] = {
        [BASIC_WORD].size = 8, [BASIC_PAIR].size = 12, [BASIC_MARKER].size = 0};
    return number > NO_BASIC && number <= BASIC_MARKER ? &types[number] : NULL;
}

unsigned datatype_number(const struct datatype *named)
{
    return named ? BASIC_WORD : NO_BASIC;
}

static void replace(const void *a, const void *b, void *out, size_t bytes)
{
    (void)b;
    memmove(out, a, bytes);
}

op_kernel *kernel_find(enum operation operation, const struct datatype *basic)
{
    (void)basic;
    return operation == OPERATION_USER ? NULL : replace;
}

void attributes_discard(struct attributes *attributes)
{
    (void)attributes;
}

struct arena_place alloc_mem_expose(const void *base, size_t bytes)
{
    (void)base, (void)bytes;
    return (struct arena_place){0};
}

bool short_cut_send(struct peer *to, struct envelope envelope, char *base, struct datatype *type,
                    size_t bytes)
{
    (void)to, (void)envelope, (void)base, (void)type, (void)bytes;
    return false;
}

void win_return_ticket(struct win *win, int rank, bool exclusive)
{
    win->targets[rank].control->tickets_returned += ticket_step(exclusive);
    server_grant_locks(win);
}

bool __real_win_has_attached(const struct win *win, const struct data *data);

/* A get may read the same bytes any number of times, and takes as long as it asks for. */
bool __wrap_win_has_attached(const struct win *win, const struct data *data)
{
    return data->bytes <= LONGEST_WALK && __real_win_has_attached(win, data);
}

static const char *open_window(bool dynamic)
{
    static struct control_block control;
    static struct target targets[2] = {{.control = &control}};
    static struct comm comm = {.context = CONTEXT};
    static struct win win = {.targets = targets, .size = 2, .comm = &comm};
    comm.peers = job.peers;
    char *memory = island_of(WINDOW_BYTES);
    win.flavor = dynamic ? MPI_WIN_FLAVOR_DYNAMIC : MPI_WIN_FLAVOR_CREATE;
    if (dynamic) {
        CHECK_EQ(kith_win_attach(&win, memory, WINDOW_BYTES), MPI_SUCCESS);
    } else {
        targets[0].base = memory;
        targets[0].size = WINDOW_BYTES;
    }
    CHECK_EQ(server_start(&win), MPI_SUCCESS);
    return memory;
}

static void deliver(struct channel *channel, const struct step *step, struct input start)
{
    struct packet_head message = {.envelope = {CONTEXT, step->source, step->tag},
                                  .kind = PACKET_EAGER,
                                  .eager_bytes = step->bytes};
    struct packet_head grant = {.ticket = FIRST_TICKET, .amount = SIZE_MAX, .kind = PACKET_GRANT};
    void *payload = payload_new(start, step->bytes);
    incoming_packet(channel, step->grants ? &grant : &message, payload, step->bytes);
    free(payload);
}

static size_t padded(size_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

/* Accepts an input that changed the window or was answered with data. */
bool fuzz_one(struct input input)
{
    static const char zeros[WINDOW_BYTES];
    uint64_t dynamic;
    input_take(&input, &dynamic, sizeof dynamic);
    struct sink sink = sink_with_room(ROOM);
    rank_start();
    struct channel *channel = rank_connect(&sink);
    const char *memory = open_window(dynamic % 2);
    for (struct step step; input_take(&input, &step, sizeof step); rank_progress())
        deliver(channel, &step, input_split(&input, padded(step.bytes)));
    return sink.bytes > 0 || memcmp(memory, zeros, sizeof zeros) != 0;
}

static void window(bool dynamic)
{
    seed_add(&(uint64_t){dynamic}, sizeof(uint64_t));
}

static void message(enum win_tag tag, const void *payload, size_t bytes)
{
    seed_add(&(struct step){(uint16_t)bytes, tag, false, PEER}, sizeof(struct step));
    seed_add(payload, bytes);
    seed_add(&(uint64_t){0}, padded(bytes) - bytes);
}

static void send_order(struct order order, const void *description)
{
    struct order_packet packet = {order};
    size_t described = order_holds_description(&order) ? order.description_bytes : 0;
    memset(packet.rest, 1, sizeof packet.rest);
    if (description)
        memcpy(packet.rest, description, described);
    message(TAG_PACKET, &packet,
            sizeof order + described + (order_holds_data(&order) ? order.sent_bytes : 0));
}

static void send_typed_order(struct order order, struct typemap map)
{
    struct datatype type = {0};
    void *description;
    size_t bytes;
    CHECK_EQ(typemap_install(map, &type), MPI_SUCCESS);
    CHECK_EQ(datatype_export(&type, &description, &bytes), MPI_SUCCESS);
    order.description_bytes = bytes;
    send_order(order, description);
}

static struct typemap words_at_stride(MPI_Count count, MPI_Count stride)
{
    return typemap_repeat(typemap_of_block(8), count, stride);
}

/* 128 bytes, in lists and repetitions three deep. */
static struct typemap nested(void)
{
    struct typemap_list list = {0};
    typemap_list_add(&list, typemap_shift(typemap_of_block(8), 200));
    typemap_list_add(&list, words_at_stride(4, 16));
    typemap_list_add(&list, typemap_shift(typemap_of_block(24), -40));
    return typemap_repeat(typemap_list_finish(&list), 2, 300);
}

static void seed_sound_orders(bool dynamic)
{
    static char body[3000] = {1};
    uint64_t offset = (dynamic ? ISLAND_ADDRESS : 0) + 64;
    window(dynamic);
    send_order((struct order){ACTION_LOCK_EXCLUSIVE}, NULL);
    send_order((struct order){ACTION_PUT, .offset = offset, 16, 0, 16}, NULL);
    send_order((struct order){ACTION_SWAP, 0, BASIC_WORD, true, 0, offset, 8, 0, 16}, NULL);
    send_order((struct order){ACTION_UNLOCK}, NULL);
    seed_end("a lock, a put and a swap", ACCEPTED);

    window(dynamic);
    send_typed_order((struct order){ACTION_PUT, .offset = offset, 256, 0, 256}, nested());
    seed_end("a put with a datatype", ACCEPTED);

    window(dynamic);
    send_typed_order((struct order){ACTION_GET, 0, 0, true, 0, offset, 16000},
                     words_at_stride(2000, 0));
    seed_add(&(struct step){.grants = true}, sizeof(struct step));
    seed_end("a get of one word many times", ACCEPTED);

    window(dynamic);
    send_typed_order((struct order){ACTION_ACCUMULATE, OPERATION_SUM, BASIC_PAIR, true, 0, offset,
                                    sizeof body, 0, sizeof body},
                     typemap_repeat(typemap_of_block(12), sizeof body / 12, 16));
    message(TAG_BODY, body, sizeof body);
    seed_end("an accumulate with a body", ACCEPTED);

    window(dynamic);
    send_typed_order((struct order){ACTION_PUT, .offset = offset - 32, 128, 0, 128}, nested());
    seed_end("a put that reaches below the window", REFUSED);

    window(dynamic);
    send_typed_order(
        (struct order){ACTION_ACCUMULATE, OPERATION_NO_OP, BASIC_WORD, true, 0, offset, 16000},
        words_at_stride(2000, 0));
    seed_end("an accumulate that fetches more than the window holds", REFUSED);
}

void fuzz_seeds(void)
{
    seed_sound_orders(false);
    seed_sound_orders(true);

    window(false);
    send_typed_order((struct order){ACTION_PUT, .bytes = 1L << 50, 0, 1L << 50},
                     words_at_stride(1L << 47, 0));
    seed_end("a put that would take years to check", REFUSED);

    window(false);
    send_typed_order((struct order){ACTION_GET, 0, 0, true, 0, 0, 64},
                     typemap_resize(words_at_stride(2, 16), 0, INT64_MIN / 2));
    seed_end("elements whose addresses overflow", REFUSED);

    window(false);
    send_order((struct order){ACTION_SWAP, 0, BASIC_MARKER, true}, NULL);
    seed_end("a swap of no bytes", REFUSED);

    window(false);
    send_order((struct order){ACTION_ACCUMULATE, OPERATION_SUM, BASIC_WORD, .bytes = 4000, 0, 4000},
               NULL);
    message(TAG_BODY, "short", sizeof "short");
    seed_end("a body that is shorter than its order says", REFUSED);

    window(false);
    for (int i = 0; i < 3; i++)
        send_order((struct order){ACTION_LOCK_EXCLUSIVE}, NULL);
    send_order((struct order){ACTION_UNLOCK}, NULL);
    send_order((struct order){ACTION_UNLOCK}, NULL);
    seed_end("an origin that queues for the lock twice", REFUSED);
}
