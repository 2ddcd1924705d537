/* The accumulates, fetch-and-op and compare-and-swap. */
#include "calls/rma.h"
#include "datatype/named.h"
#include "gpu/order.h"
#include "rma/aim.h"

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
        return access_finish(win, request);
    if (!result && op->number == OPERATION_NO_OP)
        return error_raise(MPI_ERR_OP, "op is MPI_NO_OP, which only calls that fetch take");
    struct access access = {
        .action = ACTION_ACCUMULATE, .operation = op->number, .basic = aim.type->basic};
    /* With no elements, the operator need not suit their type. */
    int error = aim.count ? op_check_one_sided(op, aim.type) : MPI_SUCCESS;
    if (error || (error = locate(win, aim, &access.there)) ||
        (error = describe_sent(origin, &access)) || (error = describe_fetched(result, &access)))
        return error;
    return access_perform(win, aim.rank, &access, request);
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
        gpu_order(data_of_bytes(origin_addr, bytes));
        gpu_order(data_of_bytes(compare_addr, bytes));
        data_pack(&(struct data){(char *)origin_addr, NULL, bytes}, 0, bytes, both);
        data_pack(&(struct data){(char *)compare_addr, NULL, bytes}, 0, bytes, both + bytes);
    } else {
        move_bytes(both, origin_addr, bytes);
        move_bytes(both + bytes, compare_addr, bytes);
    }
    access.sent = data_of_bytes(both, 2 * bytes);
    access.fetched = data_of_bytes(result_addr, bytes);
    return access_perform(win, target_rank, &access, NULL);
}
