#include "ivshmem/removal.h"

#include <errno.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KERNEL_EVENTS = 1, LONGEST_ENDING = 10 /* seconds */ };

int removal_listen(const struct mapping *mapping)
{
    if (mapping->kind != MAPPING_PCI)
        return -1;
    int listener =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS};
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) == 0)
        return listener;
    close(listener);
    return -1;
}

/* PCI memory can never be read through its file, but the error tells whether that still exists. */
bool removal_has_happened(const struct mapping *mapping, int listener)
{
    char byte;
    while (listener >= 0 && recv(listener, &byte, 1, 0) >= 0)
        ;
    return mapping->kind == MAPPING_PCI && pread(mapping->fd, &byte, 1, 0) < 0 && errno == ENODEV;
}

/* This thread may hold a lock that the one which ends the process needs. */
static void stand_still(int signal)
{
    (void)signal;
    for (unsigned left = LONGEST_ENDING; left;)
        left = sleep(left);
    _exit(EXIT_FAILURE);
}

void removal_cut_off(const struct mapping *mapping)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stand_still}, NULL);
    mprotect(mapping->base, mapping->bytes, PROT_NONE);
}

void removal_prepare_thread(void)
{
    sigset_t fault;
    sigemptyset(&fault);
    sigaddset(&fault, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &fault, NULL);
}
