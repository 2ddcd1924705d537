/* The arguments of collectives that reduce, and what their algorithms do with operands.
 *
 * An operand is the address of a whole vector, laid out as the datatype says. It may be null, being
 * MPI_BOTTOM. Only reductions that have a kernel are ever cut into pieces, since the ranks'
 * elements might differ otherwise. */
#ifndef KITH_REDUCTION_H
#define KITH_REDUCTION_H

#include "coll/blocks.h"
#include "runtime/check.h"

struct reduction {
    const char *in; /* the same as `out` for MPI_IN_PLACE */
    char *out;
    MPI_Count count;
    size_t bytes;
    op_kernel *kernel; /* with one, an operand is `bytes` plain bytes */
    struct datatype *type;
    struct op *op;
    int root;
};

/* Checks the datatype, the operator and the count, but not the buffers. */
static inline int reduction_describe(const void *sendbuf, void *recvbuf, MPI_Count count,
                                     struct datatype *type, struct op *op,
                                     struct reduction *reduction)
{
    int error;
    if ((error = check_count(count, "count")) || (error = check_committed(type, "datatype")) ||
        (error = op_check(op, type)))
        return error;
    op_kernel *kernel = op_find_kernel(op, type);
    MPI_Count start = kernel ? type->true_lb : 0;
    *reduction = (struct reduction){
        .in = address_plus(sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf, start),
        .out = address_plus(recvbuf, start),
        .count = count,
        .bytes = (size_t)count * (size_t)type->size,
        .kernel = kernel,
        .type = type,
        .op = op,
    };
    return MPI_SUCCESS;
}

/* For a rank that gives `count` elements and gets `result_count`. */
static inline int check_operands(const void *sendbuf, const void *recvbuf, MPI_Count count,
                                 MPI_Count result_count, const struct datatype *type,
                                 const struct comm *comm)
{
    if (is_in_place(sendbuf, comm))
        return check_buffer(recvbuf, count, type, "recvbuf");
    int error;
    if ((error = check_buffer(sendbuf, count, type, "sendbuf")) ||
        (error = check_buffer(recvbuf, result_count, type, "recvbuf")))
        return error;
    if (unlikely(sendbuf == recvbuf) && result_count && type->size)
        return error_raise(MPI_ERR_BUFFER, "sendbuf and recvbuf are the same; use MPI_IN_PLACE");
    return MPI_SUCCESS;
}

/* The parts of a run_keeper, for arguments that start with a struct reduction. */
int reduction_keep(void *arguments);
void reduction_drop(void *arguments);
void reduction_order(const void *arguments);

extern const struct run_keeper reduction_keeper;

static inline struct data operand_data(const struct reduction *reduction, const char *operand)
{
    return reduction->kernel ? data_of_bytes(operand, reduction->bytes)
                             : data_of(operand, reduction->count, reduction->type);
}

/* Of a reduction that has a kernel: the same for operands of fewer bytes. */
static inline struct reduction reduction_part(const struct reduction *reduction, size_t bytes)
{
    struct reduction part = *reduction;
    part.bytes = bytes;
    return part;
}

/* On run_allocate's terms. The first is on a GPU where that is to reduce it. */
bool operand_allocate(struct run *run, const struct reduction *reduction, char **operand);
bool operand_allocate_on_host(struct run *run, const struct reduction *reduction, char **operand);

void operand_copy(const struct reduction *reduction, char *to, const char *from);

/* out = left op right. `out` may be either operand; if it is `left`, `right` may be overwritten. */
void operands_combine(const struct reduction *reduction, const char *left, const char *right,
                      char *out);

/* Whether the members should each reduce a piece of the vector. */
static inline bool reduction_splits(const struct reduction *reduction, const struct team *team)
{
    enum { LEAST_BYTES = 16 << 10, LEAST_PIECE = 64 };
    return reduction->bytes >= LEAST_BYTES && reduction->kernel &&
           reduction->bytes >= (size_t)team->size * LEAST_PIECE &&
           (!team->spread || reduction->bytes >= team_least_cut(team));
}

/* Whether each neighbourhood may be reduced first. */
static inline bool reduction_nests(const struct reduction *reduction,
                                   const struct hierarchy *hierarchy)
{
    return hierarchy->nested && (reduction->op->commutative || hierarchy->consecutive);
}

#endif
