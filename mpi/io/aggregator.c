#include "io/aggregator.h"

#include "datatype/blocks.h"
#include "io/coverage.h"
#include "io/posix.h"

struct part {
    struct series series;
    char *stream;
};

/* Parts that pass through one image, which runs from `first` to `end`. */
struct cluster {
    const struct part *parts;
    size_t count;
    MPI_Offset first, end;
};

static void cluster_add_next(struct cluster *cluster)
{
    const struct series *series = &cluster->parts[cluster->count++].series;
    if (series->position < cluster->first)
        cluster->first = series->position;
    if (series_end(series) > cluster->end)
        cluster->end = series_end(series);
}

static void copy_parts(const struct cluster *cluster, char *image, bool writing)
{
    for (const struct part *part = cluster->parts; part < cluster->parts + cluster->count; part++) {
        const struct series *series = &part->series;
        char *place = image + (series->position - cluster->first);
        MPI_Count length = series->length, stride = (MPI_Count)series_stride(series);
        if (writing)
            blocks_copy_strided(place, stride, part->stream, length, series->length, series->count);
        else
            blocks_copy_strided(part->stream, length, place, stride, series->length, series->count);
    }
}

/* Gaps are left alone, since another process may be writing to them. */
static int write_cluster(struct aggregator *aggregator, const struct cluster *cluster)
{
    size_t bytes = (size_t)(cluster->end - cluster->first);
    char *image = buffer_reserve(&aggregator->image, bytes);
    copy_parts(cluster, image, true);
    struct coverage coverage = {buffer_reserve(&aggregator->coverage, coverage_size(bytes)), bytes};
    coverage_clear(&coverage);
    for (size_t i = 0; i < cluster->count; i++) {
        const struct series *series = &cluster->parts[i].series;
        coverage_add(&coverage, (size_t)(series->position - cluster->first), series->length,
                     series_stride(series), series->count);
    }
    const struct file *file = aggregator->file;
    int error = MPI_SUCCESS;
    for (size_t start = 0; start < bytes && !error;) {
        size_t end = coverage_find(&coverage, start, false);
        error = posix_write(file->descriptor, file->name, image + start, end - start,
                            cluster->first + (MPI_Offset)start);
        start = coverage_find(&coverage, end, true);
    }
    return error;
}

static int read_cluster(struct aggregator *aggregator, const struct cluster *cluster)
{
    const struct file *file = aggregator->file;
    size_t bytes = (size_t)(cluster->end - cluster->first), got;
    char *image = buffer_reserve(&aggregator->image, bytes);
    int error = posix_read(file->descriptor, file->name, image, bytes, cluster->first, &got);
    if (error)
        return error;
    if (got < bytes)
        return error_raise(MPI_ERR_IO, "\"%.200s\" shrank while it was read", file->name);
    copy_parts(cluster, image, false);
    return MPI_SUCCESS;
}

static int move_cluster(struct aggregator *aggregator, const struct cluster *cluster)
{
    return (aggregator->writing ? write_cluster : read_cluster)(aggregator, cluster);
}

static int by_position(const void *a, const void *b)
{
    MPI_Offset first = ((const struct part *)a)->series.position;
    MPI_Offset second = ((const struct part *)b)->series.position;
    return (first > second) - (first < second);
}

static int move_in_clusters(struct aggregator *aggregator, struct part *parts, size_t count)
{
    qsort(parts, count, sizeof *parts, by_position);
    int error = MPI_SUCCESS;
    for (size_t done = 0; done < count && !error;) {
        struct cluster cluster = {parts + done, .first = INT64_MAX};
        do
            cluster_add_next(&cluster);
        while (++done < count && parts[done].series.position - cluster.end <= CALL_WORTH_BYTES);
        error = move_cluster(aggregator, &cluster);
    }
    return error;
}

int aggregator_access(struct aggregator *aggregator, const struct share *shares, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += shares[i].count;
    struct part *parts = buffer_reserve(&aggregator->parts, total * sizeof *parts);
    struct cluster all = {parts, .first = INT64_MAX};
    MPI_Offset worth = 0; /* the size of an image that costs no more than the parts do alone */
    for (const struct share *share = shares; share < shares + count; share++) {
        char *stream = share->stream;
        for (size_t i = 0; i < share->count; i++) {
            const struct series *series = &share->series[i];
            parts[all.count] = (struct part){*series, stream};
            cluster_add_next(&all);
            stream += series_bytes(series);
            worth += series_end(series) - series->position + CALL_WORTH_BYTES;
        }
    }
    int error = file_begin_access(aggregator->file, aggregator->writing, all.first, all.end);
    if (error)
        return error;
    error = all.end - all.first <= worth ? move_cluster(aggregator, &all)
                                         : move_in_clusters(aggregator, parts, total);
    return file_end_access(aggregator->file, aggregator->writing, error);
}

void aggregator_free(struct aggregator *aggregator)
{
    free(aggregator->parts.bytes);
    free(aggregator->image.bytes);
    free(aggregator->coverage.bytes);
}
