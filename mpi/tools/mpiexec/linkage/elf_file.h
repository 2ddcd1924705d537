/* What a program or library says about its dynamic linking. The file may hold anything: whatever
 * is out of bounds counts as absent. */
#ifndef KITH_LINKAGE_ELF_FILE_H
#define KITH_LINKAGE_ELF_FILE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct elf_file {
    const char *bytes;
    size_t size;
    const char *loader; /* or NULL */
    const ElfW(Dyn) * entries;
    size_t entry_count;
    const char *names; /* of libraries, symbols and versions; each ends in a zero byte */
    size_t names_size;
    size_t tls_size; /* of its thread-local data, with room to align that */
};

/* The whole of a plain file, read-only; or NULL. */
const char *file_map(const char *path, size_t *size);
void file_unmap(const char *bytes, size_t size);

/* Whether `text` is anywhere in that file. */
bool file_holds(const char *path, const char *text);

/* False unless it is a dynamically linked file with this machine's word size. */
bool elf_file_open(const char *path, struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Whether this is a program that a loader starts. */
bool elf_file_is_dynamic(const char *path);

/* The text of the entry number `index` among those with this tag, such as DT_NEEDED; or NULL. */
const char *elf_file_text(const struct elf_file *file, long tag, size_t index);

/* Its DT_FLAGS. */
unsigned long elf_file_flags(const struct elf_file *file);

/* The first name after `previous`, which may be NULL, that starts with `prefix`; or NULL. */
const char *elf_file_next_name(const struct elf_file *file, const char *prefix,
                               const char *previous);

#endif
