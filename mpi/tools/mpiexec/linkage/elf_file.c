#include "elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/mpiexec/common.h"

static const void *bytes_at(const struct elf_file *file, size_t offset, size_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

static const void *table_at(const struct elf_file *file, size_t offset, size_t size)
{
    return offset % sizeof(void *) == 0 ? bytes_at(file, offset, size) : NULL;
}

static const char *text_at(const struct elf_file *file, size_t offset, size_t size)
{
    const char *text = bytes_at(file, offset, size);
    return text && size > 0 && text[size - 1] == '\0' ? text : NULL;
}

static const ElfW(Dyn) * find_entry(const struct elf_file *file, long tag, size_t index)
{
    for (size_t i = 0; i < file->entry_count && file->entries[i].d_tag != DT_NULL; i++)
        if (file->entries[i].d_tag == tag && index-- == 0)
            return &file->entries[i];
    return NULL;
}

static void find_names(struct elf_file *file, const ElfW(Phdr) * segments, size_t count)
{
    const ElfW(Dyn) *start = find_entry(file, DT_STRTAB, 0), *size = find_entry(file, DT_STRSZ, 0);
    for (size_t i = 0; start && size && i < count; i++) {
        size_t within = start->d_un.d_ptr - segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && within < segments[i].p_filesz) {
            file->names_size = size->d_un.d_val;
            file->names = text_at(file, segments[i].p_offset + within, file->names_size);
        }
    }
}

static bool parse(struct elf_file *file)
{
    const ElfW(Ehdr) *header = table_at(file, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phentsize != sizeof(ElfW(Phdr)))
        return false;
    const ElfW(Phdr) *segments =
        table_at(file, header->e_phoff, header->e_phnum * sizeof *segments);
    if (!segments)
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        size_t offset = segments[i].p_offset, size = segments[i].p_filesz;
        if (segments[i].p_type == PT_INTERP)
            file->loader = text_at(file, offset, size);
        if (segments[i].p_type == PT_TLS)
            file->tls_size = segments[i].p_memsz + segments[i].p_align;
        if (segments[i].p_type == PT_DYNAMIC) {
            file->entries = table_at(file, offset, size);
            file->entry_count = file->entries ? size / sizeof *file->entries : 0;
        }
    }
    find_names(file, segments, header->e_phnum);
    return file->names;
}

const char *file_map(const char *path, size_t *size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    off_t end = lseek(descriptor, 0, SEEK_END);
    *size = (size_t)end;
    void *bytes = end > 0 ? mmap(NULL, *size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    close(descriptor);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void file_unmap(const char *bytes, size_t size)
{
    munmap((void *)bytes, size);
}

bool file_holds(const char *path, const char *text)
{
    size_t size;
    const char *bytes = file_map(path, &size);
    if (!bytes)
        return false;
    bool holds = memmem(bytes, size, text, strlen(text));
    file_unmap(bytes, size);
    return holds;
}

bool elf_file_open(const char *path, struct elf_file *file)
{
    struct elf_file opened = {0};
    opened.bytes = file_map(path, &opened.size);
    if (!opened.bytes)
        return false;
    if (!parse(&opened)) {
        elf_file_close(&opened);
        return false;
    }
    *file = opened;
    return true;
}

void elf_file_close(struct elf_file *file)
{
    file_unmap(file->bytes, file->size);
}

bool elf_file_is_dynamic(const char *path)
{
    struct elf_file file;
    if (!elf_file_open(path, &file))
        return false;
    bool has_loader = file.loader;
    elf_file_close(&file);
    return has_loader;
}

unsigned long elf_file_flags(const struct elf_file *file)
{
    const ElfW(Dyn) *entry = find_entry(file, DT_FLAGS, 0);
    return entry ? entry->d_un.d_val : 0;
}

const char *elf_file_text(const struct elf_file *file, long tag, size_t index)
{
    const ElfW(Dyn) *entry = find_entry(file, tag, index);
    return entry && entry->d_un.d_val < file->names_size ? file->names + entry->d_un.d_val : NULL;
}

const char *elf_file_next_name(const struct elf_file *file, const char *prefix,
                               const char *previous)
{
    const char *name = previous ? previous + strlen(previous) + 1 : file->names;
    for (; name < file->names + file->names_size; name += strlen(name) + 1)
        if (starts_with(name, prefix))
            return name;
    return NULL;
}
