/* The module that mpiexec names in LD_AUDIT, so that glibc's loader asks it about every library
 * that any process of the job loads (rtld-audit(7)).
 *
 * It answers with Kith's library wherever another MPI's is wanted. Unlike preloading, that leaves
 * the order of symbols as it was, and puts nothing into a process that wants no MPI.
 *
 * It needs no C library: one would be loaded a second time into every process, and would tie the
 * module to a version of glibc. libc.c has the few functions that it calls. The loader holds its
 * lock around each call of the module, except for la_symbind64. */
#ifndef KITH_AUDIT_H
#define KITH_AUDIT_H

#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>

#include "tools/mpiexec/common.h"
#include "tools/mpiexec/linkage/elf_file.h"
#include "tools/mpiexec/linkage/takeover.h"

#define EXPORTED __attribute__((visibility("default")))
#define OWN_PROGRAM "/proc/self/exe"
#define TUNABLES "GLIBC_TUNABLES="
#define TLS_TUNABLE "glibc.rtld.optional_static_tls"

/* As the process was started. The loader's own view of the variables is from then too. */
extern struct process {
    char **arguments, **variables;
    char prefix[PATH_MAX];
    const char *library_path; /* LD_LIBRARY_PATH, or NULL */
    bool is_loaded;           /* with the libraries that it starts with */
} process;

/* The place in the list of variables of the one with this NAME=, or NULL. */
char **process_variable(const char *name);

/* Of a list that ends in NULL. */
size_t list_length(char *const *list);

/* getauxval. */
uintptr_t auxiliary_value(uintptr_t type);

/* Whether the word's page may be written. It changes nothing. */
bool is_writable(void *word);

/* A path that is being put together. One that would be too long names no file. */
struct path {
    char text[PATH_MAX];
    size_t length;
};

void path_add_part(struct path *path, const char *text, size_t length);
void path_add(struct path *path, const char *text);
void path_set(struct path *path, const char *text);

/* Leaves the folder, with its slash. */
void path_cut_name(struct path *path);

/* The real path of the process's program. */
void path_set_to_program(struct path *path);

/* Executes the process anew if it is a wrapper that needs other arguments (wrappers.c). */
void wrappers_adjust(void);

/* What the loader is to look for, when `wanter` asks for `name`. It lasts until the next call. */
const char *redirect(const char *name, const struct link_map *wanter);

/* For each library that is loaded with the program, the loader itself first. It may start the
 * program again, before any of its code has run. Returns has_lazy_tls. */
bool static_tls_add(const struct link_map *library);

/* Whether the loader allocates the library's thread-local data at its first use. */
static inline bool has_lazy_tls(const struct elf_file *file)
{
    return file->tls_size > 0 && !(elf_file_flags(file) & DF_STATIC_TLS);
}

/* For each library that is loaded with the program. */
void allocator_note(const struct link_map *library);

/* What the loader is to use as malloc, or another of that family, which it found in `definer`. */
uintptr_t allocator_choose(const struct link_map *definer, const char *name, uintptr_t address);

/* An entry of a loaded library's dynamic section. */
uintptr_t dynamic_value(const struct link_map *map, long tag);

#endif
