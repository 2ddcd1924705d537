/* Put, get and the accumulates: their arguments, and the choice of a path. */
#include "calls/rma.h"
#include "datatype/named.h"
#include "p2p/request.h"
#include "rma/origin.h"
#include "runtime/check.h"

/* The target's arguments, as the user gave them. */
struct aim {
    int rank;
    MPI_Aint disp;
    MPI_Count count;
    struct datatype *type;
};

static int check_fence_epoch(struct win *win, int rank)
{
    if (likely(win->epoch == EPOCH_FENCE))
        return MPI_SUCCESS;
    if (win->epoch != EPOCH_NONE || !win->fenced)
        return error_raise(MPI_ERR_RMA_SYNC,
                           "no access epoch is open on rank %d; call MPI_Win_fence, MPI_Win_start "
                           "or MPI_Win_lock first",
                           rank);
    win->epoch = EPOCH_FENCE;
    return MPI_SUCCESS;
}

COLD static int raise_outside(const struct target *target, struct aim aim)
{
    if (aim.disp < 0)
        return error_raise(MPI_ERR_DISP, "target_disp is %lld, which is negative",
                           (long long)aim.disp);
    return error_raise(MPI_ERR_RMA_RANGE,
                       "target_disp is %lld and target_count %lld, which reaches outside the %lld "
                       "bytes of the window on rank %d (its disp_unit is %lld)",
                       (long long)aim.disp, (long long)aim.count, (long long)target->size, aim.rank,
                       (long long)target->disp_unit);
}

/* `aim` covers `bytes`, which is at least one. */
static ALWAYS_INLINE bool lies_within(const struct target *target, struct aim aim, MPI_Count bytes)
{
    MPI_Count first, spread, low, high;
    if (unlikely(aim.disp < 0 || __builtin_mul_overflow(aim.disp, target->disp_unit, &first) ||
                 __builtin_add_overflow(first, aim.type->true_lb, &first)))
        return false;
    if (likely(aim.type->dense))
        return first >= 0 && first <= target->size - bytes;
    return !__builtin_mul_overflow(aim.count - 1, aim.type->extent, &spread) &&
           !__builtin_add_overflow(first, spread < 0 ? spread : 0, &low) && low >= 0 &&
           !__builtin_add_overflow(first, spread < 0 ? 0 : spread, &high) &&
           high <= target->size - aim.type->true_extent;
}

/* Checks the epoch and the range. aim.rank is not MPI_PROC_NULL. */
static ALWAYS_INLINE int locate(struct win *win, struct aim aim, struct data *there)
{
    int error = check_rank(aim.rank, "target_rank", win->size);
    if (error)
        return error;
    const struct target *target = &win->targets[aim.rank];
    if (!target->open && (error = check_fence_epoch(win, aim.rank)))
        return error;
    MPI_Count bytes;
    if (unlikely(__builtin_mul_overflow(aim.count, aim.type->size, &bytes)) ||
        (bytes && unlikely(!lies_within(target, aim, bytes)) && !win_is_dynamic(win)))
        return raise_outside(target, aim);
    uintptr_t address =
        (uintptr_t)target->base + (uintptr_t)aim.disp * (uintptr_t)target->disp_unit;
    *there = data_of((void *)address, aim.count, aim.type);
    return MPI_SUCCESS;
}

/* Shortens `to` to what `from` holds. */
static ALWAYS_INLINE int fit(const struct data *from, const char *from_name, struct data *to,
                             const char *to_name)
{
    if (unlikely(from->bytes > to->bytes))
        return error_raise(MPI_ERR_TRUNCATE, "the %s has %zu bytes, but the %s holds only %zu",
                           from_name, from->bytes, to_name, to->bytes);
    to->bytes = from->bytes;
    return MPI_SUCCESS;
}

static ALWAYS_INLINE bool either_is_on_gpu(const void *first, const void *second, size_t bytes)
{
    return gpu_is_possible() && (gpu_ask(first, NULL, bytes) || gpu_ask(second, NULL, bytes));
}

/* A put within one's own window may overlap its source. */
static ALWAYS_INLINE void move_bytes(void *to, const void *from, size_t bytes)
{
    if (likely(bytes == sizeof(uint64_t)))
        memmove(to, from, sizeof(uint64_t));
    else if (bytes == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else if (bytes == 0)
        return;
    else if ((uintptr_t)to - (uintptr_t)from + bytes <= 2 * bytes)
        memmove(to, from, bytes);
    else
        copy_bytes(to, from, bytes);
}

static int report_access(struct request *request, MPI_Status *status)
{
    (void)status;
    if (!request->error)
        return MPI_SUCCESS;
    const struct win *win = object_find(KIND_WIN, (intptr_t)request->state);
    if (win)
        error_blame(KIND_WIN, &win->scope);
    return error_raise(request->error, "the access lay outside the target's attached memory");
}

/* Ends a call that has done all of its work. `request` is NULL in the forms that make none. */
static ALWAYS_INLINE int finish(struct win *win, struct request **request)
{
    if (!request)
        return MPI_SUCCESS;
    win_poll(win);
    return request_new_complete(request);
}

static int send_packets(struct win *win, int rank, const struct access *access,
                        struct request **request)
{
    static const struct request_ops ops = {.report = report_access};
    if (!request)
        return origin_send_access(win, rank, access, NULL);
    int error = request_new(&ops, NULL, request);
    if (error)
        return error;
    (*request)->state = (void *)win->scope.object.handle;
    if ((error = origin_send_access(win, rank, access, *request)))
        request_destroy(*request);
    return error;
}

static int perform(struct win *win, int rank, const struct access *access, struct request **request)
{
    const struct target *target = &win->targets[rank];
    if (access->there.bytes == 0)
        return finish(win, request);
    if (!target->mapped && rank == win->rank && !win_has_attached(win, &access->there))
        return raise_unattached(rank);
    if (target->mapped || rank == win->rank)
        access_apply(access, target->control);
    else if (!access_by_cma(win, rank, access))
        return send_packets(win, rank, access, request);
    win->stored |= access->action == ACTION_PUT;
    return finish(win, request);
}

/* The common case needs few checks: where `aim` lies, if that is one piece of mapped host memory in
 * an open epoch, or else NULL. */
static ALWAYS_INLINE char *plain_place(const struct win *win, struct aim aim)
{
    if (unlikely((unsigned)aim.rank >= (unsigned)win->size || !aim.type->dense ||
                 gpu_is_possible()))
        return NULL;
    const struct target *target = &win->targets[aim.rank];
    if (unlikely(!target->mapped || (!target->open && win->epoch != EPOCH_FENCE) ||
                 !lies_within(target, aim, aim.count * aim.type->size)))
        return NULL;
    return target->base + aim.disp * target->disp_unit + aim.type->true_lb;
}

static ALWAYS_INLINE int put(struct data sent, struct aim aim, struct win *win,
                             struct request **request)
{
    if (unlikely(aim.rank == MPI_PROC_NULL))
        return finish(win, request);
    struct data there = {0};
    int error = locate(win, aim, &there);
    if (error || (error = fit(&sent, "origin", &there, "target")))
        return error;
    if (unlikely(!win->targets[aim.rank].mapped || sent.type || there.type) ||
        either_is_on_gpu(there.base, sent.base, sent.bytes))
        return perform(win, aim.rank,
                       &(struct access){.action = ACTION_PUT, .there = there, .sent = sent},
                       request);
    move_bytes(there.base, sent.base, sent.bytes);
    win->stored = true;
    return finish(win, request);
}

__attribute__((noinline)) static int put_anyhow(const void *origin_addr, MPI_Count origin_count,
                                                struct datatype *origin_datatype, int target_rank,
                                                MPI_Aint target_disp, MPI_Count target_count,
                                                struct datatype *target_datatype, struct win *win)
{
    return put(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, NULL);
}

ALWAYS_INLINE int kith_put(const void *origin_addr, MPI_Count origin_count,
                           struct datatype *origin_datatype, int target_rank, MPI_Aint target_disp,
                           MPI_Count target_count, struct datatype *target_datatype,
                           struct win *win)
{
    struct aim aim = {target_rank, target_disp, origin_count, origin_datatype};
    char *there;
    if (unlikely(origin_datatype != target_datatype || origin_count != target_count ||
                 !(there = plain_place(win, aim))))
        return put_anyhow(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                          target_count, target_datatype, win);
    struct data sent = data_of(origin_addr, origin_count, origin_datatype);
    win->stored = true;
    move_bytes(there, sent.base, sent.bytes);
    return MPI_SUCCESS;
}

int kith_rput(const void *origin_addr, MPI_Count origin_count, struct datatype *origin_datatype,
              int target_rank, MPI_Aint target_disp, MPI_Count target_count,
              struct datatype *target_datatype, struct win *win, struct request **request)
{
    return put(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, request);
}

static ALWAYS_INLINE int get(struct data fetched, struct aim aim, struct win *win,
                             struct request **request)
{
    if (unlikely(aim.rank == MPI_PROC_NULL))
        return finish(win, request);
    struct data there = {0};
    int error = locate(win, aim, &there);
    if (error || (error = fit(&there, "target", &fetched, "origin")))
        return error;
    if (unlikely(!win->targets[aim.rank].mapped || fetched.type || there.type) ||
        either_is_on_gpu(there.base, fetched.base, there.bytes))
        return perform(win, aim.rank,
                       &(struct access){.action = ACTION_GET, .there = there, .fetched = fetched},
                       request);
    move_bytes(fetched.base, there.base, there.bytes);
    return finish(win, request);
}

__attribute__((noinline)) static int get_anyhow(void *origin_addr, MPI_Count origin_count,
                                                struct datatype *origin_datatype, int target_rank,
                                                MPI_Aint target_disp, MPI_Count target_count,
                                                struct datatype *target_datatype, struct win *win)
{
    return get(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, NULL);
}

ALWAYS_INLINE int kith_get(void *origin_addr, MPI_Count origin_count,
                           struct datatype *origin_datatype, int target_rank, MPI_Aint target_disp,
                           MPI_Count target_count, struct datatype *target_datatype,
                           struct win *win)
{
    struct aim aim = {target_rank, target_disp, origin_count, origin_datatype};
    const char *there;
    if (unlikely(origin_datatype != target_datatype || origin_count != target_count ||
                 !(there = plain_place(win, aim))))
        return get_anyhow(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                          target_count, target_datatype, win);
    struct data fetched = data_of(origin_addr, origin_count, origin_datatype);
    move_bytes(fetched.base, there, fetched.bytes);
    return MPI_SUCCESS;
}

int kith_rget(void *origin_addr, MPI_Count origin_count, struct datatype *origin_datatype,
              int target_rank, MPI_Aint target_disp, MPI_Count target_count,
              struct datatype *target_datatype, struct win *win, struct request **request)
{
    return get(data_of(origin_addr, origin_count, origin_datatype),
               (struct aim){target_rank, target_disp, target_count, target_datatype}, win, request);
}

/* Types that differ in name only, such as MPI_LONG and MPI_INT64_T, pass. */
static int check_same_basic(const struct datatype *type, size_t bytes, const char *name,
                            const struct datatype *basic)
{
    if (bytes == 0 || !basic || type->basic == basic ||
        (type->basic && type->basic->size == basic->size &&
         type->basic->named->format == basic->named->format))
        return MPI_SUCCESS;
    return error_raise(MPI_ERR_TYPE, "%s is not made of %s, as target_datatype is", name,
                       basic->named->name);
}

/* A buffer of the origin's, as the user gave it. */
struct operand {
    const void *address;
    MPI_Count count;
    struct datatype *type;
};

static int describe_sent(struct operand origin, struct access *access)
{
    if (access->operation == OPERATION_NO_OP)
        return MPI_SUCCESS;
    int error = check_count(origin.count, "origin_count");
    if (error || (error = check_committed(origin.type, "origin_datatype")) ||
        (error = check_buffer(origin.address, origin.count, origin.type, "origin_addr")))
        return error;
    access->sent = data_of(origin.address, origin.count, origin.type);
    struct data room = access->there;
    error = check_same_basic(origin.type, access->sent.bytes, "origin_datatype", access->basic);
    return error ? error : fit(&access->sent, "origin", &room, "target");
}

static int describe_fetched(const struct operand *result, struct access *access)
{
    if (!result) {
        access->there.bytes = access->sent.bytes;
        return MPI_SUCCESS;
    }
    access->fetched = data_of(result->address, result->count, result->type);
    int error =
        check_same_basic(result->type, access->fetched.bytes, "result_datatype", access->basic);
    return error ? error : fit(&access->there, "target", &access->fetched, "result");
}

/* `result` is NULL in the forms that do not fetch. */
static int accumulate(struct operand origin, const struct operand *result, struct aim aim,
                      const struct op *op, struct win *win, struct request **request)
{
    if (aim.rank == MPI_PROC_NULL)
        return finish(win, request);
    if (!result && op->number == OPERATION_NO_OP)
        return error_raise(MPI_ERR_OP, "op is MPI_NO_OP, which only calls that fetch take");
    struct access access = {
        .action = ACTION_ACCUMULATE, .operation = op->number, .basic = aim.type->basic};
    /* With no elements, the operator need not suit their type. */
    int error = aim.count ? op_check_one_sided(op, aim.type) : MPI_SUCCESS;
    if (error || (error = locate(win, aim, &access.there)) ||
        (error = describe_sent(origin, &access)) || (error = describe_fetched(result, &access)))
        return error;
    return perform(win, aim.rank, &access, request);
}

int kith_raccumulate(const void *origin_addr, MPI_Count origin_count,
                     struct datatype *origin_datatype, int target_rank, MPI_Aint target_disp,
                     MPI_Count target_count, struct datatype *target_datatype, struct op *op,
                     struct win *win, struct request **request)
{
    return accumulate((struct operand){origin_addr, origin_count, origin_datatype}, NULL,
                      (struct aim){target_rank, target_disp, target_count, target_datatype}, op,
                      win, request);
}

int kith_accumulate(const void *origin_addr, MPI_Count origin_count,
                    struct datatype *origin_datatype, int target_rank, MPI_Aint target_disp,
                    MPI_Count target_count, struct datatype *target_datatype, struct op *op,
                    struct win *win)
{
    return kith_raccumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                            target_count, target_datatype, op, win, NULL);
}

int kith_rget_accumulate(const void *origin_addr, MPI_Count origin_count,
                         struct datatype *origin_datatype, void *result_addr,
                         MPI_Count result_count, struct datatype *result_datatype, int target_rank,
                         MPI_Aint target_disp, MPI_Count target_count,
                         struct datatype *target_datatype, struct op *op, struct win *win,
                         struct request **request)
{
    return accumulate((struct operand){origin_addr, origin_count, origin_datatype},
                      &(struct operand){result_addr, result_count, result_datatype},
                      (struct aim){target_rank, target_disp, target_count, target_datatype}, op,
                      win, request);
}

int kith_get_accumulate(const void *origin_addr, MPI_Count origin_count,
                        struct datatype *origin_datatype, void *result_addr, MPI_Count result_count,
                        struct datatype *result_datatype, int target_rank, MPI_Aint target_disp,
                        MPI_Count target_count, struct datatype *target_datatype, struct op *op,
                        struct win *win)
{
    return kith_rget_accumulate(origin_addr, origin_count, origin_datatype, result_addr,
                                result_count, result_datatype, target_rank, target_disp,
                                target_count, target_datatype, op, win, NULL);
}

static int check_predefined(const struct datatype *datatype)
{
    if (unlikely(!datatype->permanent || !datatype->basic))
        return error_raise(MPI_ERR_TYPE, "datatype is not predefined");
    return MPI_SUCCESS;
}

/* A shared counter is by far the commonest use of MPI_Fetch_and_op, and needs no kernel. */
static ALWAYS_INLINE bool is_counting(const struct op *op, const struct datatype *datatype)
{
    return op->number == OPERATION_SUM && datatype->permanent && datatype->basic &&
           datatype->basic->named->family == FAMILY_INTEGER &&
           (datatype->size == sizeof(uint64_t) || datatype->size == sizeof(uint32_t));
}

static ALWAYS_INLINE void count_up(void *counter, const void *step, void *before, size_t bytes)
{
    typedef uint64_t wide __attribute__((aligned(1), may_alias));
    typedef uint32_t narrow __attribute__((aligned(1), may_alias));
    if (bytes == sizeof(wide)) {
        wide value = *(wide *)counter;
        *(wide *)counter = value + *(const wide *)step;
        *(wide *)before = value;
    } else {
        narrow value = *(narrow *)counter;
        *(narrow *)counter = value + *(const narrow *)step;
        *(narrow *)before = value;
    }
}

__attribute__((noinline)) static int fetch_anyhow(const void *origin_addr, void *result_addr,
                                                  struct datatype *datatype, int target_rank,
                                                  MPI_Aint target_disp, struct op *op,
                                                  struct win *win)
{
    if (unlikely(target_rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    struct aim aim = {target_rank, target_disp, 1, datatype};
    struct data there = {0};
    int error = check_predefined(datatype);
    if (error || (error = check_buffer(result_addr, 1, datatype, "result_addr")) ||
        (error = locate(win, aim, &there)))
        return error;
    const struct target *target = &win->targets[target_rank];
    op_kernel *kernel = kernel_find(op->number, datatype->basic);
    bool reads_only = op->number == OPERATION_NO_OP;
    if (unlikely(!target->mapped || there.type || !kernel || (!origin_addr && !reads_only)) ||
        either_is_on_gpu(origin_addr, result_addr, there.bytes) || data_is_on_gpu(&there))
        return accumulate((struct operand){origin_addr, 1, datatype},
                          &(struct operand){result_addr, 1, datatype}, aim, op, win, NULL);
    guard_take(target->control);
    move_bytes(result_addr, there.base, there.bytes);
    if (!reads_only)
        kernel(origin_addr, there.base, there.base, there.bytes);
    guard_give(target->control);
    return MPI_SUCCESS;
}

ALWAYS_INLINE int kith_fetch_and_op(const void *origin_addr, void *result_addr,
                                    struct datatype *datatype, int target_rank,
                                    MPI_Aint target_disp, struct op *op, struct win *win)
{
    char *counter;
    if (unlikely(
            !is_counting(op, datatype) || !origin_addr || !result_addr ||
            result_addr == MPI_IN_PLACE ||
            !(counter = plain_place(win, (struct aim){target_rank, target_disp, 1, datatype}))))
        return fetch_anyhow(origin_addr, result_addr, datatype, target_rank, target_disp, op, win);
    struct control_block *control = win->targets[target_rank].control;
    guard_take(control);
    count_up(counter, origin_addr, result_addr, (size_t)datatype->size);
    guard_give(control);
    return MPI_SUCCESS;
}

static int check_comparable(const struct datatype *datatype)
{
    int error = check_predefined(datatype);
    if (error)
        return error;
    const struct named_type *named = datatype->basic->named;
    if (named->family == FAMILY_REAL || named->family == FAMILY_COMPLEX ||
        named->family == FAMILY_PAIR)
        return error_raise(MPI_ERR_TYPE, "datatype is %s, but must be an integer, logical or byte",
                           named->name);
    return MPI_SUCCESS;
}

int kith_compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                          struct datatype *datatype, int target_rank, MPI_Aint target_disp,
                          struct win *win)
{
    if (target_rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct access access = {.action = ACTION_SWAP, .basic = datatype->basic};
    int error = check_comparable(datatype);
    if (error || (error = check_buffer(origin_addr, 1, datatype, "origin_addr")) ||
        (error = check_buffer(compare_addr, 1, datatype, "compare_addr")) ||
        (error = check_buffer(result_addr, 1, datatype, "result_addr")) ||
        (error = locate(win, (struct aim){target_rank, target_disp, 1, datatype}, &access.there)))
        return error;
    size_t bytes = access.there.bytes;
    char both[2 * LARGEST_ELEMENT];
    if (either_is_on_gpu(origin_addr, compare_addr, bytes)) {
        data_pack(&(struct data){(char *)origin_addr, NULL, bytes}, 0, bytes, both);
        data_pack(&(struct data){(char *)compare_addr, NULL, bytes}, 0, bytes, both + bytes);
    } else {
        move_bytes(both, origin_addr, bytes);
        move_bytes(both + bytes, compare_addr, bytes);
    }
    access.sent = data_of_bytes(both, 2 * bytes);
    access.fetched = data_of_bytes(result_addr, bytes);
    return perform(win, target_rank, &access, NULL);
}
