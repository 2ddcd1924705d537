/* Keeps calls between libraries as fast as they are with no audit module.
 *
 * Before glibc 2.35, any audit module makes the loader leave the table of such calls unfilled, and
 * send every call through its profiler (glibc's bug 15533). So this file fills the slot itself,
 * when the loader first looks the function up. */
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "audit.h"

/* The loader adds the library's address to these entries only on some processors. */
uintptr_t dynamic_value(const struct link_map *map, long tag)
{
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    uintptr_t value = entry->d_un.d_ptr;
    return tag != DT_PLTRELSZ && value < map->l_addr ? value + map->l_addr : value;
}

/* NULL unless exactly one slot has the name: two would be for different versions. */
static uintptr_t *find_slot(const struct link_map *map, const char *name)
{
    const ElfW(Rela) *slots = (const ElfW(Rela) *)dynamic_value(map, DT_JMPREL);
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)dynamic_value(map, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(map, DT_STRTAB);
    size_t count = dynamic_value(map, DT_PLTRELSZ) / sizeof *slots;
    uintptr_t *found = NULL;
    for (const ElfW(Rela) *slot = slots; slot < slots + count; slot++) {
        if (strcmp(names + symbols[ELF64_R_SYM(slot->r_info)].st_name, name) != 0)
            continue;
        if (found)
            return NULL;
        found = (uintptr_t *)(map->l_addr + slot->r_offset);
    }
    return found;
}

/* A library that was linked with -z now has its table on pages that have been made read-only. The
 * kernel tells those by refusing to write there. */
static void fill(uintptr_t *slot, uintptr_t address)
{
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    /* Waiting could be for ever, in a signal handler. */
    if (atomic_flag_test_and_set(&busy))
        return;
    size_t size = auxiliary_value(AT_PAGESZ);
    void *page = (void *)((uintptr_t)slot & ~(size - 1));
    bool writable = is_writable(slot);
    if (writable || mprotect(page, size, PROT_READ | PROT_WRITE) == 0)
        atomic_store((_Atomic uintptr_t *)slot, address);
    if (!writable)
        mprotect(page, size, PROT_READ);
    atomic_flag_clear(&busy);
}

EXPORTED uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *caller,
                                uintptr_t *callee, unsigned *flags, const char *name)
{
    (void)index;
    if (*flags & LA_SYMB_DLSYM && !process.is_loaded)
        return allocator_choose((const struct link_map *)*callee, name, symbol->st_value);
    uintptr_t *slot =
        *flags & LA_SYMB_DLSYM ? NULL : find_slot((const struct link_map *)*caller, name);
    if (slot)
        fill(slot, symbol->st_value);
    return symbol->st_value;
}
