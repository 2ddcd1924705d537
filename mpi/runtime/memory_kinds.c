#include "runtime/memory_kinds.h"

#include <stdio.h>

#include "gpu/detect.h"
#include "runtime/text.h"

static const char *const supported[] = {
    "mpi",  "system",      "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared",
    "cuda", "cuda:device", "cuda:host",     "cuda:managed"};
enum { FIRST_GPU_KIND = 5, SUPPORTED_KINDS = sizeof supported / sizeof *supported };

#define HOST_KINDS "mpi,system"
#define ALL_KINDS HOST_KINDS ",cuda"

/* Until the job starts, asking reads the settings, which MPI_T may write. */
static bool ask(bool (*question)(void))
{
    threadsafe_enter();
    bool answer = question();
    threadsafe_leave();
    return answer;
}

const char *memory_kinds(void)
{
    return ask(gpu_is_expected) ? ALL_KINDS : HOST_KINDS;
}

/* Takes the first item off a list. Returns its place in `supported`, or -1. */
static int take_kind(char **list, const char **item)
{
    *item = strsep(list, ",");
    for (int kind = 0; kind < SUPPORTED_KINDS; kind++)
        if (text_is(*item, supported[kind]))
            return kind < FIRST_GPU_KIND || ask(gpu_is_expected) || ask(gpu_is_supported) ? kind
                                                                                          : -1;
    return -1;
}

int memory_kinds_grant(const struct info *hints, struct info *used)
{
    const char *wanted = info_get(hints, MEMORY_KINDS_KEY), *item;
    char list[MPI_MAX_INFO_VAL + sizeof "," HOST_KINDS], granted[sizeof list];
    snprintf(list, sizeof list, "%s," HOST_KINDS, wanted ? wanted : memory_kinds());
    bool seen[SUPPORTED_KINDS] = {false};
    size_t length = 0;
    for (char *rest = list; rest;) {
        int kind = take_kind(&rest, &item);
        if (kind < 0 || seen[kind])
            continue;
        seen[kind] = true;
        length += text_copy(length ? "," : "", sizeof granted - length, granted + length);
        length += text_copy(item, sizeof granted - length, granted + length);
    }
    return info_set(used, MEMORY_KINDS_KEY, granted);
}

const char *memory_kinds_asserted(const struct info *hints)
{
    const char *asserted = info_get(hints, MEMORY_ASSERTION_KEY), *item;
    if (!asserted)
        return NULL;
    char list[MPI_MAX_INFO_VAL + 1];
    text_copy(asserted, sizeof list, list);
    for (char *rest = list; rest;)
        if (take_kind(&rest, &item) < 0)
            return NULL;
    return asserted;
}
