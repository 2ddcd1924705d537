/* Keeps the loader from calling a malloc that would call the loader again.
 *
 * With an audit module, the thread-local data of the program's libraries is no longer in a thread's
 * static block, unless they ask for that. The loader gets it from malloc at its first use. A
 * library that replaces malloc and uses such data there, as heaptrack's does, would recurse for
 * ever. So the loader is given the C library's allocator for its own needs. It looks that up as
 * dlsym does, from glibc 2.32 on, before any code of the program runs. */
#include <gnu/lib-names.h>
#include <string.h>

#include "audit.h"

static const struct link_map *libc;

/* In the C library the names follow the symbols. */
static uintptr_t find_in_libc(const char *name)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)dynamic_value(libc, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(libc, DT_STRTAB);
    for (; (const char *)(symbol + 1) <= names; symbol++)
        if (symbol->st_shndx != SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0)
            return libc->l_addr + symbol->st_value;
    return 0;
}

void allocator_note(const struct link_map *library)
{
    if (strcmp(basename(library->l_name), LIBC_SO) == 0)
        libc = library;
}

uintptr_t allocator_choose(const struct link_map *definer, const char *name, uintptr_t address)
{
    struct elf_file file;
    if (!libc || definer == libc || !elf_file_open(definer->l_name, &file))
        return address;
    bool may_recurse = has_lazy_tls(&file);
    elf_file_close(&file);
    return may_recurse ? find_in_libc(name) ?: address : address;
}
