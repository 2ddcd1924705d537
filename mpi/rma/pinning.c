#include "rma/pinning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "locality/stdio_guard.h"
#include "locality/sysfs.h"
#include "transport/verbs.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool some_pages_are_pinned(void)
{
    FILE *status = STDIO_GUARDED(fopen("/proc/self/status", "re"));
    if (!status)
        return false;
    char line[128];
    bool found = false;
    while (!found && fgets(line, sizeof line, status))
        found = starts_with(line, "VmPin:");
    fclose(status);
    return found && strtol(line + strlen("VmPin:"), NULL, 10) > 0;
}

static int count_own_contexts(void)
{
#ifdef KITH_HAVE_VERBS
    return verbs_count_unshared_contexts();
#else
    return 0;
#endif
}

/* A verbs context has one descriptor of its device. */
static bool only_kith_can_pin(void)
{
    int own = count_own_contexts(), contexts = 0;
    if (own == 0)
        return false;
    const char *folder = "/proc/self/fd";
    glob_t descriptors = sysfs_list(folder, "*");
    bool has_ring = false;
    for (size_t i = 0; i < descriptors.gl_pathc; i++) {
        struct sysfs_text file = sysfs_link_name(folder, basename(descriptors.gl_pathv[i]));
        contexts += starts_with(file.text, "uverbs");
        has_ring |= strcmp(file.text, "anon_inode:[io_uring]") == 0;
    }
    globfree(&descriptors);
    return contexts == own && !has_ring;
}

bool pinning_by_program_is_possible(void)
{
    return some_pages_are_pinned() && !only_kith_can_pin();
}
