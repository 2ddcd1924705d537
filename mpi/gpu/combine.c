/* Reductions with an operand in a GPU's memory: by the reduce kernel where the result is there too,
 * and otherwise by the host's own loops, on copies. */
#include <stdlib.h>

#include "datatype/kernels.h"
#include "datatype/named.h"
#include "gpu/copy.h"
#include "gpu/pool.h"
#include "runtime/error.h"

/* A multiple of the packed size of every predefined datatype. */
enum { HOST_STEP = 960 << 10 };

struct formula {
    enum reduce_element element;
    enum reduce_operation operation;
};

static enum reduce_element pair_element(const struct datatype *pair)
{
    enum format value = pair->named->format, index = pair->members[1].type->named->format;
    if (value == FORMAT_INT32)
        return ELEMENT_INT_AND_INT;
    if (value == FORMAT_FLOAT)
        return index == FORMAT_FLOAT ? ELEMENT_TWO_FLOATS : ELEMENT_FLOAT_AND_INT;
    return index == FORMAT_DOUBLE ? ELEMENT_TWO_DOUBLES : ELEMENT_NONE;
}

static enum reduce_element element_of(enum operation operation, const struct datatype *basic)
{
    static const enum reduce_element scalars[FORMATS] = {
        [FORMAT_INT8] = ELEMENT_INT8,     [FORMAT_INT16] = ELEMENT_INT16,
        [FORMAT_INT32] = ELEMENT_INT32,   [FORMAT_INT64] = ELEMENT_INT64,
        [FORMAT_UINT8] = ELEMENT_UINT8,   [FORMAT_UINT16] = ELEMENT_UINT16,
        [FORMAT_UINT32] = ELEMENT_UINT32, [FORMAT_UINT64] = ELEMENT_UINT64,
        [FORMAT_HALF] = ELEMENT_HALF,     [FORMAT_BFLOAT16] = ELEMENT_BFLOAT16,
        [FORMAT_FLOAT] = ELEMENT_FLOAT,   [FORMAT_DOUBLE] = ELEMENT_DOUBLE};
    static const enum reduce_element products[FORMATS] = {
        [FORMAT_FLOAT] = ELEMENT_COMPLEX_FLOAT, [FORMAT_DOUBLE] = ELEMENT_COMPLEX_DOUBLE};
    const struct named_type *named = basic->named;
    if (named->family == FAMILY_PAIR)
        return pair_element(basic);
    bool is_product = named->family == FAMILY_COMPLEX && operation == OPERATION_PROD;
    return (is_product ? products : scalars)[named->format];
}

/* The library passes a reduction around as the host's function, so this looks for what that is. */
static struct formula search(op_kernel *kernel)
{
    static const enum reduce_operation operations[] = {
        [OPERATION_SUM] = REDUCE_SUM,    [OPERATION_PROD] = REDUCE_PROD,
        [OPERATION_MIN] = REDUCE_MIN,    [OPERATION_MAX] = REDUCE_MAX,
        [OPERATION_LAND] = REDUCE_LAND,  [OPERATION_LOR] = REDUCE_LOR,
        [OPERATION_LXOR] = REDUCE_LXOR,  [OPERATION_BAND] = REDUCE_BAND,
        [OPERATION_BOR] = REDUCE_BOR,    [OPERATION_BXOR] = REDUCE_BXOR,
        [OPERATION_MINLOC] = REDUCE_MIN, [OPERATION_MAXLOC] = REDUCE_MAX};
    const struct datatype *basic;
    for (unsigned number = 1; (basic = datatype_of_number(number)); number++)
        for (enum operation operation = OPERATION_SUM; operation <= OPERATION_MAXLOC; operation++)
            if (kernel_find(operation, basic) == kernel)
                return (struct formula){element_of(operation, basic), operations[operation]};
    return (struct formula){ELEMENT_NONE, REDUCE_SUM};
}

static struct formula formula_of(op_kernel *kernel)
{
    static op_kernel *latest;
    static struct formula formula;
    if (kernel != latest)
        formula = search(kernel);
    latest = kernel;
    return formula;
}

bool gpu_has_kernel(op_kernel *kernel)
{
    return kernel && path_is_allowed(PATH_KERNELS) && formula_of(kernel).element != ELEMENT_NONE;
}

bool combine_queue(struct station *station, op_kernel *kernel, struct reduce_job *job)
{
    if (!gpu_has_kernel(kernel))
        return false;
    job->element = formula_of(kernel).element;
    job->operation = formula_of(kernel).operation;
    if (!device_reduce(station->device, job))
        return false;
    path_bytes[PATH_KERNELS] += job->bytes;
    return true;
}

static bool bring_to_gpu(struct station *station, const char **operand, size_t bytes,
                         struct piece *copy)
{
    struct station *holder = station_at(*operand, NULL);
    if (holder == station)
        return true;
    if (!pool_take(station, bytes, false, copy))
        return false;
    device_copy(station->device, copy->base, *operand, bytes);
    path_bytes[PATH_HOST] += holder ? 0 : bytes;
    *operand = copy->base;
    return true;
}

static bool combine_on_gpu(op_kernel *kernel, const char *a, const char *b, char *out, size_t bytes)
{
    struct station *station = gpu_has_kernel(kernel) ? station_at(out, NULL) : NULL;
    if (!station)
        return false;
    struct reduce_job job = {{a, b}, {out}, bytes, .inputs = 2, .outputs = 1};
    struct piece copies[2] = {{0}, {0}};
    bool done = bring_to_gpu(station, &job.in[0], bytes, &copies[0]) &&
                bring_to_gpu(station, &job.in[1], bytes, &copies[1]) &&
                combine_queue(station, kernel, &job);
    device_wait(station->device);
    pool_give(&copies[0]);
    pool_give(&copies[1]);
    return done;
}

static void combine_on_host(op_kernel *kernel, const struct data *a, const struct data *b,
                            const struct data *out)
{
    size_t step = size_min(a->bytes, HOST_STEP);
    char *first = allocate_or_abort(2 * step), *second = first + step;
    for (size_t at = 0; at < a->bytes; at += step) {
        size_t bytes = size_min(step, a->bytes - at);
        data_pack(a, at, bytes, first);
        data_pack(b, at, bytes, second);
        kernel(first, second, second, bytes);
        data_unpack(out, at, bytes, second);
    }
    free(first);
}

void gpu_combine(op_kernel *kernel, const void *a, const void *b, void *out, size_t bytes)
{
    if (!bytes || combine_on_gpu(kernel, a, b, out, bytes))
        return;
    struct data parts[] = {data_of_bytes(a, bytes), data_of_bytes(b, bytes),
                           data_of_bytes(out, bytes)};
    combine_on_host(kernel, &parts[0], &parts[1], &parts[2]);
}

/* Makes `data` one piece, by packing it if need be. */
static bool pack_beside(struct data *data, const struct data *beside, struct gpu_scratch **scratch)
{
    if (!data->type)
        return true;
    struct data packed = data_of_bytes(gpu_scratch_add(scratch, beside, data->bytes), data->bytes);
    if (!packed.base)
        return false;
    gpu_copy(&packed, data);
    *data = packed;
    return true;
}

void gpu_accumulate(op_kernel *kernel, const struct data *in, const struct data *inout)
{
    if (!in->bytes)
        return;
    struct gpu_scratch *scratch = NULL;
    struct data first = *in, second = {inout->base, inout->type, in->bytes};
    if (!gpu_has_kernel(kernel) || !pack_beside(&first, inout, &scratch) ||
        !pack_beside(&second, inout, &scratch)) {
        combine_on_host(kernel, in, inout, inout);
    } else {
        gpu_combine(kernel, first.base, second.base, second.base, first.bytes);
        if (inout->type)
            gpu_copy(inout, &second);
    }
    gpu_scratch_free(&scratch);
}

void gpu_apply(const struct op *op, const void *in, void *inout, MPI_Count count,
               struct datatype *type)
{
    if (op->number != OPERATION_USER) {
        struct data first = data_of(in, count, type), second = data_of(inout, count, type);
        gpu_accumulate(op_find_packed_kernel(op, type), &first, &second);
        return;
    }
    struct gpu_mirror first, second;
    if (mirror_open(in, count, type, true, &first) ||
        mirror_open(inout, count, type, true, &second))
        error_fatal("no host memory for the operands of the program's operator (MPI_ERR_NO_MEM)");
    datatype_hold(type);
    op_apply(op, first.buffer, second.buffer, count, type);
    gpu_mirror_close(&first, 0);
    gpu_mirror_close(&second, second.original.bytes);
    datatype_release(type);
}
