#include "ivshmem/vm/hook.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOOKS "/etc/libvirt/hooks"
#define HOOK HOOKS "/qemu.d/kith"
#define OWNER_PLACE "@OWNER@"

enum { OPEN_TO_RUN = 0755 };

static const char script[] = {HOOK_BYTES 0}; /* of the file libvirt-hook */

static bool make_folder(const char *path)
{
    return mkdir(path, OPEN_TO_RUN) == 0 ? chmod(path, OPEN_TO_RUN) == 0 : errno == EEXIST;
}

/* It is written outside qemu.d, since libvirt runs whatever it finds there. */
static bool write_hook(struct owner owner)
{
    char path[] = HOOKS "/.kith-XXXXXX";
    int fd = make_folder(HOOKS) && make_folder(HOOKS "/qemu.d") ? mkstemp(path) : -1;
    if (fd < 0)
        return false;
    const char *place = strstr(script, OWNER_PLACE);
    bool written = dprintf(fd, "%.*s%u:%u%s", (int)(place - script), script, owner.user,
                           owner.group, place + strlen(OWNER_PLACE)) > 0 &&
                   fchmod(fd, OPEN_TO_RUN) == 0 && fsync(fd) == 0;
    close(fd);
    if (written && rename(path, HOOK) == 0)
        return true;
    unlink(path);
    return false;
}

bool hook_install(struct owner owner)
{
    if (geteuid() == 0 && write_hook(owner))
        return true;
    int error = geteuid() == 0 ? errno : EACCES;
    bool present = access(HOOK, X_OK) == 0;
    errno = error;
    return present;
}

bool hook_require(struct owner owner)
{
    return hook_install(owner) ||
           fail("cannot install " HOOK ": %m. Without it, every user could read the region after "
                "the host restarts. Run any kith-vm create as root once, or use --live");
}
