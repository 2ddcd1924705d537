#include "datatype/op.h"

#include "calls/datatype.h"
#include "datatype/kernels.h"
#include "datatype/named.h"
#include "gpu/gpu.h"
#include "gpu/order.h"
#include "runtime/check.h"

enum { PIECE_BYTES = 4096, PIECE_GRANULE = 64 };

#define PREDEFINED(name) [OPERATION_##name] = {"MPI_" #name, MPI_##name}
static const struct {
    const char *name;
    MPI_Op handle;
} predefined[OPERATIONS] = {
    PREDEFINED(SUM),     PREDEFINED(PROD),  PREDEFINED(MIN),    PREDEFINED(MAX),
    PREDEFINED(LAND),    PREDEFINED(LOR),   PREDEFINED(LXOR),   PREDEFINED(BAND),
    PREDEFINED(BOR),     PREDEFINED(BXOR),  PREDEFINED(MINLOC), PREDEFINED(MAXLOC),
    PREDEFINED(REPLACE), PREDEFINED(NO_OP),
};

static struct op ops[OPERATIONS];

static bool is_one_sided_only(unsigned number)
{
    return number == OPERATION_REPLACE || number == OPERATION_NO_OP;
}

int ops_start(void)
{
    for (unsigned number = OPERATION_USER + 1; number < OPERATIONS; number++) {
        ops[number] = (struct op){.number = number, .commutative = !is_one_sided_only(number)};
        object_predefine(KIND_OP, &ops[number].object, (intptr_t)predefined[number].handle);
    }
    return MPI_SUCCESS;
}

void ops_finish(void)
{
    object_withdraw_predefined(KIND_OP);
}

struct op *op_of_number(unsigned number)
{
    return number > OPERATION_USER && number < OPERATIONS ? &ops[number] : NULL;
}

op_kernel *op_find_packed_kernel(const struct op *op, const struct datatype *type)
{
    return type->basic ? kernel_find(op->number, type->basic) : NULL;
}

op_kernel *op_find_kernel(const struct op *op, const struct datatype *type)
{
    if (!type->dense || !type->basic || PIECE_GRANULE % (unsigned)type->basic->size)
        return NULL;
    return kernel_find(op->number, type->basic);
}

static int check_defined(const struct op *op, const struct datatype *type)
{
    if (likely(op_find_packed_kernel(op, type)) || type->size == 0)
        return MPI_SUCCESS;
    return error_raise(MPI_ERR_OP, "op is %s, which is not defined on %s",
                       predefined[op->number].name,
                       type->basic ? type->basic->named->name : "a mixture of basic datatypes");
}

int op_check(const struct op *op, const struct datatype *type)
{
    if (unlikely(!op))
        return error_raise(MPI_ERR_OP, "op is not a valid operator");
    if (unlikely(is_one_sided_only(op->number)))
        return error_raise(MPI_ERR_OP, "op is %s, which only one-sided calls take",
                           predefined[op->number].name);
    return op->number == OPERATION_USER ? MPI_SUCCESS : check_defined(op, type);
}

int op_check_one_sided(const struct op *op, const struct datatype *type)
{
    if (unlikely(!op || op->number == OPERATION_USER))
        return error_raise(MPI_ERR_OP, "op is not a predefined operator");
    return check_defined(op, type);
}

/* Another thread may free `op` and `type` once the engine is left. */
static void call_user(const struct op *op, const void *in, void *inout, MPI_Count count,
                      const struct datatype *type)
{
    MPI_Datatype handle = (MPI_Datatype)type->object.handle;
    MPI_User_function *function = op->function;
    MPI_User_function_c *large_function = op->large_function;
    op_proxy *proxy = op->proxy;
    MPI_Count extent = type->extent;
    engine_leave();
    if (large_function && proxy) {
        proxy((void (*)(void))large_function, (void *)in, inout, &count, handle);
    } else if (large_function) {
        large_function((void *)in, inout, &count, &handle);
    } else {
        for (MPI_Count done = 0; done < count; done += INT_MAX) {
            int length = count - done < INT_MAX ? (int)(count - done) : INT_MAX;
            void *first = (void *)((intptr_t)in + done * extent);
            void *second = (void *)((intptr_t)inout + done * extent);
            if (proxy)
                proxy((void (*)(void))function, first, second, &length, handle);
            else
                function(first, second, &length, &handle);
        }
    }
    engine_enter();
}

static void apply_in_pieces(op_kernel *kernel, const struct data *in, const struct data *inout)
{
    _Alignas(PIECE_GRANULE) char first[PIECE_BYTES], second[PIECE_BYTES];
    size_t piece = PIECE_BYTES - PIECE_BYTES % (size_t)in->type->basic->size;
    for (size_t offset = 0; offset < in->bytes; offset += piece) {
        size_t bytes = size_min(piece, in->bytes - offset);
        data_pack_on_host(in, offset, bytes, first);
        data_pack_on_host(inout, offset, bytes, second);
        kernel(first, second, second, bytes);
        data_unpack_on_host(inout, offset, bytes, second);
    }
}

void op_apply(const struct op *op, const void *in, void *inout, MPI_Count count,
              struct datatype *type)
{
    if (count == 0 || type->size == 0)
        return;
    if (gpu_holds(in, type, (size_t)count) || gpu_holds(inout, type, (size_t)count)) {
        gpu_apply(op, in, inout, count, type);
        return;
    }
    if (op->number == OPERATION_USER) {
        call_user(op, in, inout, count, type);
        return;
    }
    op_kernel *kernel = op_find_packed_kernel(op, type);
    struct data first = data_of(in, count, type), second = data_of(inout, count, type);
    if (first.type)
        apply_in_pieces(kernel, &first, &second);
    else
        kernel(first.base, second.base, second.base, first.bytes);
}

void op_release(struct op *op)
{
    if (object_drop(&op->object) && op->number == OPERATION_USER)
        object_free(KIND_OP, &op->object);
}

static int create(MPI_User_function *function, MPI_User_function_c *large_function, int commute,
                  struct op **op)
{
    struct op *made = object_new(KIND_OP, sizeof *made);
    if (!made)
        return error_no_memory(sizeof *made);
    made->commutative = commute;
    made->function = function;
    made->large_function = large_function;
    *op = made;
    return MPI_SUCCESS;
}

int kith_op_create(MPI_User_function *user_fn, int commute, struct op **op)
{
    return create(user_fn, NULL, commute, op);
}

int kith_op_create_c(MPI_User_function_c *user_fn, int commute, struct op **op)
{
    return create(NULL, user_fn, commute, op);
}

int kith_op_free(struct op **op)
{
    if ((*op)->number != OPERATION_USER)
        return error_raise(MPI_ERR_OP, "op is %s, which cannot be freed",
                           predefined[(*op)->number].name);
    if ((*op)->freed)
        return error_raise(MPI_ERR_OP, "op has been freed already");
    (*op)->freed = true;
    op_release(*op);
    *op = NULL;
    return MPI_SUCCESS;
}

int kith_op_commutative(struct op *op, int *commute)
{
    *commute = op->commutative;
    return MPI_SUCCESS;
}

int kith_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, struct datatype *datatype,
                      struct op *op)
{
    int error;
    if ((error = check_buffer(inbuf, count, datatype, "inbuf")) || (error = op_check(op, datatype)))
        return error;
    if (inbuf == inoutbuf && count > 0 && datatype->size > 0)
        return error_raise(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same buffer");
    gpu_order(data_of(inbuf, count, datatype));
    gpu_order(data_of(inoutbuf, count, datatype));
    op_apply(op, inbuf, inoutbuf, count, datatype);
    return MPI_SUCCESS;
}
