#include "rma/order.h"

#include "datatype/typemap.h"
#include "p2p/host.h"

static bool sizes_fit_action(const struct order *order)
{
    const struct datatype *basic = datatype_of_number(order->basic);
    switch (order->action) {
    case ACTION_PUT:
        return order->sent_bytes == order->bytes && !order->fetches;
    case ACTION_GET:
        return order->sent_bytes == 0;
    case ACTION_SWAP:
        return basic && basic->size > 0 && order->bytes == (uint64_t)basic->size &&
               order->fetches && order->sent_bytes == 2 * order->bytes && !order->description_bytes;
    case ACTION_ACCUMULATE:
        return basic && basic->size > 0 && order->operation < OPERATIONS &&
               kernel_find(order->operation, basic) && order->sent_bytes <= order->bytes;
    default:
        return order->action <= ACTION_RECHECK_LOCK && !order->bytes && !order->sent_bytes &&
               !order->description_bytes;
    }
}

bool order_is_sound(const struct order *order, size_t packet_bytes)
{
    const uint64_t beyond_any_memory = UINT64_C(1) << 60;
    if (packet_bytes < sizeof *order ||
        (order->bytes | order->description_bytes) >= beyond_any_memory || !sizes_fit_action(order))
        return false;
    return packet_bytes - sizeof *order ==
           (order_holds_description(order) ? order->description_bytes : 0) +
               (order_holds_data(order) ? order->sent_bytes : 0);
}

/* Whether all the elements that an order touches lie in the first `size` bytes from the base. */
static bool stays_within(const struct order *order, const struct datatype *type, wide size)
{
    wide first = (int64_t)order->offset;
    if (!type)
        return first >= 0 && first + order->bytes <= size;
    if (type->size == 0 || order->bytes == 0)
        return order->bytes == 0;
    first += type->true_lb;
    wide spread = (wide)((order->bytes - 1) / (uint64_t)type->size) * type->extent;
    return first + (spread < 0 ? spread : 0) >= 0 &&
           first + (spread < 0 ? 0 : spread) + type->true_extent <= size;
}

/* Only a get may touch a byte twice, and it needs no buffer here. */
bool order_lies_inside(const struct win *win, int origin, const struct order *order,
                       const struct data *there)
{
    bool dynamic = win_is_dynamic(win);
    uint64_t capacity = dynamic ? win->attached_bytes : (uint64_t)win_self(win)->size;
    if (order->action != ACTION_GET && order->bytes > capacity &&
        peer_shares_host(win->comm->peers[origin]))
        return false;
    return stays_within(order, there->type, dynamic ? INT64_MAX : capacity) &&
           (!dynamic || win_has_attached(win, there));
}
