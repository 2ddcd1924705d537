#include "gpu/station.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu/direct.h"
#include "gpu/flow.h"
#include "gpu/loan.h"
#include "gpu/move.h"
#include "runtime/error.h"
#include "runtime/job.h"

bool gpu_is_present;
uint64_t path_bytes[PATHS];

struct station *stations;

static void on_fault(const char *why)
{
    error_fatal("the GPU's driver gave an error: %s. An earlier kernel of the program's may have "
                "faulted, or a buffer been freed while MPI was using it",
                why);
}

static struct station *station_open(const struct device_allocation *where)
{
    device_fault = on_fault;
    struct station *station = allocate_or_abort(sizeof *station);
    *station = (struct station){.device = device_open(where), .next = stations};
    if (!station->device)
        error_fatal("no memory for using a GPU (MPI_ERR_NO_MEM)");
    if (!device_describe(where->ordinal, &station->facts))
        on_fault("it cannot name the GPU");
    return stations = station;
}

static void station_close(struct station **place)
{
    struct station *station = *place;
    *place = station->next;
    stream_waits_poll(station);
    imports_close(station);
    programs_free(station);
    pool_close(station);
    chunks_free(station);
    device_close(station->device);
    free(station);
}

/* With NULL, the newest. */
static struct station *station_find(const struct device_allocation *where)
{
    for (struct station **place = &stations; *place;) {
        if (where && !device_serves((*place)->device, where))
            place = &(*place)->next;
        else if (device_is_lost((*place)->device))
            station_close(place);
        else
            return *place;
    }
    return NULL;
}

struct station *station_for(const struct device_allocation *where)
{
    struct station *station = station_find(where);
    return station ? station : station_open(where);
}

struct station *station_at(const void *address, struct device_allocation *allocation)
{
    struct device_allocation found;
    if (!device_locate(address, &found))
        return NULL;
    if (allocation)
        *allocation = found;
    return station_for(&found);
}

static bool locate_current(struct device_allocation *current)
{
    return gpu_is_possible() && gpu_is_supported() && device_locate_current(current);
}

struct station *station_any(void)
{
    struct device_allocation current;
    return locate_current(&current) ? station_for(&current) : station_find(NULL);
}

const char *gpu_locate(void)
{
    static struct device_facts facts;
    struct device_allocation current;
    if (locate_current(&current))
        device_describe(current.ordinal, &facts);
    else if (stations)
        facts = stations->facts;
    return facts.pci;
}

uint64_t gpu_introduce(void)
{
    gpu_is_present = gpu_is_expected();
    return gpu_is_present ? (uint64_t)getpid() : 0;
}

void gpu_start(void)
{
    gpu_detect_start();
    if (job.arena.id && !gpu_is_present)
        board_close(&job.arena.board);
}

static void report(void)
{
    static const char *const names[PATHS] = {"ipc",    "shared",  "kernels",
                                             "dmabuf", "peermem", "host"};
    char line[PATHS * 32] = " unused";
    int used = 0;
    for (int path = 0; path < PATHS; path++)
        if (path_bytes[path])
            used += snprintf(line + used, sizeof line - (size_t)used, " %s=%" PRIu64, names[path],
                             path_bytes[path]);
    fprintf(stderr, "kith: gpu %d%s\n", job.rank, line);
}

void gpu_stop(void)
{
    if (settings.report & 1U << REPORT_GPU)
        report();
    direct_regions_release();
    while (station_find(NULL))
        station_close(&stations);
}
