#include "fortran/shared_blocks.h"

#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "fortran/convert.h"

#define DESCRIBE_BLOCK(symbol, bytes) {#symbol, symbol, bytes, 0},

static struct block {
    const char *name, *own;
    uintptr_t bytes, shared;
} blocks[] = {SENTINEL_BLOCKS(DESCRIBE_BLOCK)};

enum { BLOCK_COUNT = sizeof blocks / sizeof *blocks };

uintptr_t shared_blocks_start, shared_blocks_bytes;

/* As they are in a program that is linked with this library. */
static bool blocks_are_global(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    int found = 0;
    while (found < BLOCK_COUNT && dlsym(program, blocks[found].name))
        found++;
    dlclose(program);
    return found == BLOCK_COUNT;
}

/* It is never closed, since other libraries may outlive this one. */
static void *open_second_copy(void)
{
    Dl_info self;
    char own[PATH_MAX], path[PATH_MAX + sizeof COMMON_BLOCKS_LIBRARY];
    if (!dladdr(blocks, &self) || !realpath(self.dli_fname, own))
        err(EXIT_FAILURE, "cannot find Kith's Fortran library");
    *basename(own) = '\0';
    snprintf(path, sizeof path, "%s" COMMON_BLOCKS_LIBRARY, own);
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        errx(EXIT_FAILURE, "Kith's installation is incomplete: %s", dlerror());
    return library;
}

__attribute__((constructor)) static void share_blocks(void)
{
    if (blocks_are_global())
        return;
    void *library = open_second_copy();
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (struct block *block = blocks; block < blocks + BLOCK_COUNT; block++) {
        block->shared = (uintptr_t)dlsym(library, block->name);
        start = MIN(start, block->shared);
        end = MAX(end, block->shared + block->bytes);
    }
    shared_blocks_start = start;
    shared_blocks_bytes = end - start;
}

const char *shared_blocks_translate(const char *address)
{
    for (const struct block *block = blocks; block < blocks + BLOCK_COUNT; block++)
        if ((uintptr_t)address - block->shared < block->bytes)
            return block->own + ((uintptr_t)address - block->shared);
    return address;
}
