#include "p2p/bsend.h"

#include <stdlib.h>

#include "calls/p2p.h"
#include "p2p/p2p.h"
#include "runtime/check.h"
#include "stuck/wait.h"

/* How often a send that finds no room makes progress before it fails. Messages may have been
 * received whose acknowledgements are still unread. */
enum { PASSES_FOR_ROOM = 64 };

/* A message that has not left, or a flush that waits for all the entries before it. */
struct entry {
    struct entry *older, *newer;
    struct request *flush; /* NULL in a message */
};

struct parcel {
    struct entry entry;
    struct transfer transfer;
    int holders; /* its journey, and the request that may yet cancel it */
    struct request *canceller;
    size_t bytes;
    char packed[];
};

struct bsend_buffer {
    void *memory;
    size_t size, used;
    struct entry ends; /* closes the circle of entries */
};

static struct bsend_buffer *process_buffer;
static size_t parcels_everywhere;

static bool is_empty(const struct bsend_buffer *buffer)
{
    return buffer->ends.newer == &buffer->ends;
}

static void append(struct bsend_buffer *buffer, struct entry *entry, struct request *flush)
{
    *entry = (struct entry){buffer->ends.older, &buffer->ends, flush};
    entry->older->newer = entry;
    entry->newer->older = entry;
}

static void unlink_entry(struct entry *entry)
{
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
}

void bsend_release(struct parcel *parcel)
{
    if (parcel && --parcel->holders == 0)
        free(parcel);
}

static void tell_canceller(struct transfer *transfer)
{
    struct parcel *parcel = container_of(transfer, struct parcel, transfer);
    struct request *request = parcel->canceller;
    parcel->canceller = NULL;
    request->transfer.cancelled = transfer->cancelled;
    request_complete(request, MPI_SUCCESS);
}

void bsend_cancel(struct parcel *parcel, struct request *request)
{
    if (parcel->canceller)
        return;
    bool on_its_way = !parcel->transfer.done;
    if (!on_its_way && !transfer_recall(&parcel->transfer))
        return;
    parcel->canceller = request;
    request->complete = false;
    if (on_its_way)
        transfer_cancel(&parcel->transfer);
    else
        parcel->transfer.finished = tell_canceller;
}

static void parcel_left(struct transfer *transfer)
{
    struct parcel *parcel = container_of(transfer, struct parcel, transfer);
    struct bsend_buffer *buffer = transfer->owner;
    buffer->used -= parcel->bytes;
    parcels_everywhere--;
    unlink_entry(&parcel->entry);
    for (struct entry *oldest; (oldest = buffer->ends.newer)->flush;) {
        unlink_entry(oldest);
        request_complete(oldest->flush, MPI_SUCCESS);
    }
    if (parcel->canceller)
        tell_canceller(transfer);
    bsend_release(parcel);
}

static struct bsend_buffer *buffer_for(const struct comm *comm)
{
    struct bsend_buffer *buffer = comm->buffer ? comm->buffer : session_buffer_of(comm);
    return buffer ? buffer : process_buffer;
}

static int find_room(const struct comm *comm, size_t bytes, struct bsend_buffer **found)
{
    for (int pass = 0;; pass++) {
        struct bsend_buffer *buffer = buffer_for(comm);
        if (!buffer)
            return error_raise(MPI_ERR_BUFFER,
                               "no buffer is attached; call MPI_Buffer_attach first");
        if (buffer->memory == MPI_BUFFER_AUTOMATIC || bytes <= buffer->size - buffer->used) {
            *found = buffer;
            return MPI_SUCCESS;
        }
        if (pass == PASSES_FOR_ROOM || bytes > buffer->size)
            return error_raise(MPI_ERR_BUFFER,
                               "the message has %zu bytes, but only %zu of the attached buffer's "
                               "%zu are free; attach a larger one, or MPI_BUFFER_AUTOMATIC",
                               bytes, buffer->size - buffer->used, buffer->size);
        progress_test();
    }
}

int bsend_message(struct comm *comm, const struct outgoing *message, struct parcel **kept)
{
    if (kept)
        *kept = NULL;
    if (!message->to)
        return MPI_SUCCESS;
    size_t bytes = message->data.bytes;
    struct bsend_buffer *buffer;
    int error = find_room(comm, bytes, &buffer);
    if (error || outgoing_send_now(message))
        return error;
    struct parcel *parcel = malloc(sizeof *parcel + bytes);
    if (!parcel)
        return error_no_memory(sizeof *parcel + bytes);
    data_pack(&message->data, 0, bytes, parcel->packed);
    parcel->bytes = bytes;
    parcel->canceller = NULL;
    parcel->holders = kept ? 2 : 1;
    if (kept)
        *kept = parcel;
    parcel->transfer.finished = parcel_left;
    parcel->transfer.owner = buffer;
    append(buffer, &parcel->entry, NULL);
    buffer->used += bytes;
    parcels_everywhere++;
    transfer_send(&parcel->transfer, message->to, message->envelope,
                  data_of_bytes(parcel->packed, bytes), 0);
    return MPI_SUCCESS;
}

int bsend_attach(struct bsend_buffer **slot, void *memory, MPI_Count size)
{
    if (*slot)
        return error_raise(MPI_ERR_BUFFER, "a buffer is already attached; detach it first");
    if (memory == MPI_BUFFER_AUTOMATIC)
        size = 0;
    int error = check_length(size, "size");
    if (error)
        return error;
    if (!memory && size > 0)
        return error_raise(MPI_ERR_BUFFER, "buffer is a null pointer");
    struct bsend_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return error_no_memory(sizeof *buffer);
    *buffer = (struct bsend_buffer){memory, (size_t)size, 0, {&buffer->ends, &buffer->ends, NULL}};
    *slot = buffer;
    return MPI_SUCCESS;
}

static void list_parcels(struct needs *needs, void *unused)
{
    (void)unused;
    needs_add_open_sends(needs, parcel_left);
}

void bsend_close(struct bsend_buffer **slot)
{
    struct bsend_buffer *buffer = *slot;
    *slot = NULL;
    for (struct wait wait = {0}; buffer && !is_empty(buffer);)
        wait_turn(&wait, list_parcels, NULL);
    free(buffer);
}

int bsend_detach(struct bsend_buffer **slot, void *buffer_addr, MPI_Count *size)
{
    int error = check_pointer(buffer_addr, "buffer_addr");
    if (error)
        return error;
    *(void **)buffer_addr = *slot ? (*slot)->memory : NULL;
    *size = *slot ? (MPI_Count)(*slot)->size : 0;
    bsend_close(slot);
    return MPI_SUCCESS;
}

void bsend_detach_comm(struct comm *comm)
{
    bsend_close(&comm->buffer);
}

void bsend_finish(void)
{
    for (struct wait wait = {0}; parcels_everywhere;)
        wait_turn(&wait, list_parcels, NULL);
    bsend_close(&process_buffer);
}

static void list_flush(struct needs *needs, struct request *request)
{
    list_parcels(needs, request);
}

int bsend_iflush(struct bsend_buffer *buffer, struct comm *comm, struct request **request)
{
    static const struct request_ops ops = {.destroy = request_free_state, .list_needs = list_flush};
    if (!buffer || is_empty(buffer))
        return request_new_complete(request);
    int error = request_new_with_state(&ops, comm, sizeof(struct entry), request);
    if (!error)
        append(buffer, (*request)->state, *request);
    return error;
}

int bsend_flush(struct bsend_buffer *buffer)
{
    struct request *request;
    int error = bsend_iflush(buffer, NULL, &request);
    return error ? error : request_wait(request, MPI_STATUS_IGNORE);
}

int kith_buffer_attach(void *buffer, MPI_Count size)
{
    return bsend_attach(&process_buffer, buffer, size);
}

int kith_buffer_detach(void *buffer_addr, MPI_Count *size)
{
    return bsend_detach(&process_buffer, buffer_addr, size);
}

int kith_buffer_flush(void)
{
    return bsend_flush(process_buffer);
}

int kith_buffer_iflush(struct request **request)
{
    return bsend_iflush(process_buffer, NULL, request);
}

int kith_comm_attach_buffer(struct comm *comm, void *buffer, MPI_Count size)
{
    return bsend_attach(&comm->buffer, buffer, size);
}

int kith_comm_detach_buffer(struct comm *comm, void *buffer_addr, MPI_Count *size)
{
    return bsend_detach(&comm->buffer, buffer_addr, size);
}

int kith_comm_flush_buffer(struct comm *comm)
{
    return bsend_flush(comm->buffer);
}

int kith_comm_iflush_buffer(struct comm *comm, struct request **request)
{
    return bsend_iflush(comm->buffer, comm, request);
}
