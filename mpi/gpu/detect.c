#include "gpu/detect.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include "datatype/datatype.h"
#include "gpu/device/device.h"
#include "runtime/settings.h"
#include "runtime/text.h"

static const void *const silent = NULL, *const ringing = &silent;

const void *const *_Atomic gpu_alarm = &silent;

/* The last library that was loaded when MPI started. The loader links the next one to it, so that
 * link is the alarm. It is held so that the program cannot unload it meanwhile. */
static void *last_library;

struct libraries {
    char last[PATH_MAX];
    bool has_driver;
};

static int note_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct libraries *libraries = context;
    text_copy(library->dlpi_name, sizeof libraries->last, libraries->last);
    libraries->has_driver |= device_is_driver(library->dlpi_name);
    return 0;
}

static void open_driver(void)
{
    struct reason why;
    gpu_alarm = device_driver_open(&why) ? &ringing : &silent;
    if (last_library)
        dlclose(last_library);
}

static bool stop_watching(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
    return gpu_alarm == &ringing;
}

void gpu_detect_start(void)
{
    if (!settings.gpu)
        return;
    struct libraries libraries = {.has_driver = false};
    struct link_map *map;
    dl_iterate_phdr(note_library, &libraries);
    if (!libraries.has_driver && (last_library = dlopen(libraries.last, RTLD_LAZY | RTLD_NOLOAD)) &&
        dlinfo(last_library, RTLD_DI_LINKMAP, &map) == 0)
        gpu_alarm = (const void *const *)&map->l_next;
    else
        stop_watching();
}

bool gpu_ask(const void *base, const struct datatype *type, size_t bytes)
{
    if (!bytes || (gpu_alarm != &ringing && !stop_watching()))
        return false;
    return device_holds((const void *)((intptr_t)base + (type ? type->shape.displacement : 0)));
}

static bool driver_is_loaded(void)
{
    struct libraries libraries = {.has_driver = false};
    dl_iterate_phdr(note_library, &libraries);
    return libraries.has_driver;
}

bool gpu_has_pinned(const void *base, size_t bytes)
{
    struct reason why;
    if (!driver_is_loaded() || !device_driver_open(&why))
        return false;
    /* A pinned range need not begin or end with a page, so both ends of each are tried. */
    uintptr_t last_in_page = (uintptr_t)getpagesize() - 1, end = (uintptr_t)base + bytes;
    for (uintptr_t at = (uintptr_t)base; at < end; at = (at | last_in_page) + 1)
        if (device_has_pinned((void *)at) ||
            device_has_pinned((void *)size_min(at | last_in_page, end - 1)))
            return true;
    return false;
}

/* Text is NULL until the settings are read. A bad one is left for MPI_Init to report. */
static bool is_allowed(void)
{
    struct reason why;
    return (settings.dir || settings_load(&why)) && settings.gpu;
}

bool gpu_is_expected(void)
{
    return (driver_is_loaded() || device_is_installed()) && is_allowed();
}

bool gpu_is_supported(void)
{
    struct reason why;
    return is_allowed() && device_driver_open(&why);
}
