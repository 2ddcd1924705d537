/* MPI_Pack and its relatives. */
#include "calls/datatype.h"
#include "datatype/external32.h"
#include "datatype/named.h"
#include "gpu/gpu.h"
#include "gpu/order.h"
#include "runtime/check.h"
#include "runtime/text.h"

/* `side` is "in" or "out", as in the names of the packed buffer and its size. */
static int check_packed(const char *side, const void *buffer, MPI_Count size, MPI_Count position,
                        MPI_Count needed)
{
    if (size < 0)
        return error_raise(MPI_ERR_ARG, "%ssize is %lld, which is negative", side, (long long)size);
    if (position < 0 || position > size)
        return error_raise(MPI_ERR_ARG, "position is %lld, but %ssize is %lld", (long long)position,
                           side, (long long)size);
    if (needed > size - position)
        return error_raise(MPI_ERR_TRUNCATE,
                           "the data takes %lld bytes from position %lld, but %ssize is %lld",
                           (long long)needed, (long long)position, side, (long long)size);
    if (needed > 0 && !buffer)
        return error_raise(MPI_ERR_BUFFER, "%sbuf is a null pointer", side);
    return MPI_SUCCESS;
}

static int total_size(MPI_Count incount, MPI_Count element_size, MPI_Count *size)
{
    if (__builtin_mul_overflow(incount, element_size, size))
        return error_raise(MPI_ERR_COUNT, "incount is %lld, whose size in bytes overflows",
                           (long long)incount);
    return MPI_SUCCESS;
}

static int check_datarep(const char *datarep)
{
    int error = check_pointer(datarep, "datarep");
    if (!error && !text_is(datarep, "external32"))
        return error_raise(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is \"%s\", not \"external32\"",
                           datarep);
    return error;
}

static void copy_in_order(const struct data *to, const struct data *from)
{
    gpu_order(*to);
    gpu_order(*from);
    data_copy(to, from);
}

int kith_pack(const void *inbuf, MPI_Count incount, struct datatype *datatype, void *outbuf,
              MPI_Count outsize, MPI_Count *position, struct comm *comm)
{
    (void)comm;
    MPI_Count bytes = incount * datatype->size;
    int error = check_packed("out", outbuf, outsize, *position, bytes);
    if (error || bytes == 0)
        return error;
    struct data to = data_of_bytes((char *)outbuf + *position, (size_t)bytes);
    struct data from = data_of(inbuf, incount, datatype);
    copy_in_order(&to, &from);
    *position += bytes;
    return MPI_SUCCESS;
}

int kith_unpack(const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
                MPI_Count outcount, struct datatype *datatype, struct comm *comm)
{
    (void)comm;
    MPI_Count bytes = outcount * datatype->size;
    int error = check_packed("in", inbuf, insize, *position, bytes);
    if (error || bytes == 0)
        return error;
    struct data to = data_of(outbuf, outcount, datatype);
    struct data from = data_of_bytes((const char *)inbuf + *position, (size_t)bytes);
    copy_in_order(&to, &from);
    *position += bytes;
    return MPI_SUCCESS;
}

int kith_pack_size(MPI_Count incount, struct datatype *datatype, struct comm *comm, MPI_Count *size)
{
    (void)comm;
    return total_size(incount, datatype->size, size);
}

int kith_pack_external(const char *datarep, const void *inbuf, MPI_Count incount,
                       struct datatype *datatype, void *outbuf, MPI_Count outsize,
                       MPI_Count *position)
{
    MPI_Count bytes = incount * datatype->external_size;
    struct gpu_mirror packed;
    int error;
    if ((error = check_datarep(datarep)) ||
        (error = check_packed("out", outbuf, outsize, *position, bytes)) || bytes == 0 ||
        (error = gpu_mirror_open((char *)outbuf + *position, bytes, datatype_named(MPI_BYTE), false,
                                 &packed)))
        return error;
    gpu_order(data_of(inbuf, incount, datatype));
    error = external32_pack(inbuf, incount, datatype, packed.buffer);
    gpu_mirror_close(&packed, error ? 0 : (size_t)bytes);
    *position += error ? 0 : bytes;
    return error;
}

int kith_unpack_external(const char datarep[], const void *inbuf, MPI_Count insize,
                         MPI_Count *position, void *outbuf, MPI_Count outcount,
                         struct datatype *datatype)
{
    MPI_Count bytes = outcount * datatype->external_size;
    size_t unpacked;
    struct gpu_mirror packed;
    int error;
    if ((error = check_datarep(datarep)) ||
        (error = check_packed("in", inbuf, insize, *position, bytes)) || bytes == 0 ||
        (error = gpu_mirror_open((const char *)inbuf + *position, bytes, datatype_named(MPI_BYTE),
                                 true, &packed)))
        return error;
    gpu_order(data_of(outbuf, outcount, datatype));
    error = external32_unpack(packed.buffer, (size_t)bytes, outbuf, outcount, datatype, &unpacked);
    gpu_mirror_close(&packed, 0);
    *position += error ? 0 : bytes;
    return error;
}

int kith_pack_external_size(const char *datarep, MPI_Count incount, struct datatype *datatype,
                            MPI_Count *size)
{
    int error = check_datarep(datarep);
    return error ? error : total_size(incount, datatype->external_size, size);
}
