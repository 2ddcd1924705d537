/* kith-vm's command line. Parsing checks all that can be checked without libvirt. */
#ifndef KITH_VM_OPTIONS_H
#define KITH_VM_OPTIONS_H

#include <libvirt/libvirt.h>

#include "ivshmem/vm/common.h"

struct options {
    bool (*command)(virConnect *, const struct options *);
    const char *uri;    /* NULL for libvirt's default */
    const char *region; /* the first word, for the commands that take a region */
    char **words;       /* the others, ended by NULL */
    uint64_t size;      /* 0 if not given */
    bool live, config, persistent, pmem, dry_run, force;
    int timeout; /* seconds */
    const char *parent, *flavor;
};

/* Exits after --help, or with STATUS_USAGE. */
struct options options_parse(int count, char **words);

#endif
