/* Which file a process gets when it asks for an MPI's library.
 *
 * The loader takes a library's path, and so its $ORIGIN, only from the first answer, before its own
 * search. So this file makes that search itself, to see whether it would end at a Kith. The paths
 * are static, since a thread that calls dlopen may have little stack. */
#include <string.h>
#include <unistd.h>

#include "audit.h"
#include "tools/mpiexec/linkage/abis.h"

#define LOADER_CACHE "/etc/ld.so.cache"

enum { WHEEL_HASH_LENGTH = 8 };

static struct path found, own;

static bool exists(const char *path)
{
    return access(path, R_OK) == 0;
}

/* `owner` is the file whose folder $ORIGIN stands for, and is empty for the program. */
static void start_at_folder(const char *folder, const char *end, const char *owner)
{
    static const char *const origins[] = {"$ORIGIN", "${ORIGIN}", NULL};
    path_set(&found, folder == end ? "." : "");
    for (const char *const *origin = origins; *origin; origin++) {
        if (!starts_with(folder, *origin))
            continue;
        if (*owner)
            path_set(&found, owner);
        else
            path_set_to_program(&found);
        path_cut_name(&found);
        folder += strlen(*origin);
    }
    path_add_part(&found, folder, (size_t)(end - folder));
}

static bool find_in_list(const char *list, const char *owner, const char *name)
{
    for (const char *end; list && *list; list = end + (*end == ':')) {
        end = strchr(list, ':') ?: list + strlen(list);
        start_at_folder(list, end, owner);
        path_add(&found, "/");
        path_add(&found, name);
        if (exists(found.text))
            return true;
    }
    return false;
}

/* `tag` is DT_RPATH, which a DT_RUNPATH cancels, or DT_RUNPATH. */
static bool find_by_tag(const char *owner, long tag, const char *name)
{
    struct elf_file file;
    if (!elf_file_open(*owner ? owner : OWN_PROGRAM, &file))
        return false;
    bool holds = tag == DT_RUNPATH || !elf_file_text(&file, DT_RUNPATH, 0);
    bool has = holds && find_in_list(elf_file_text(&file, tag, 0), owner, name);
    elf_file_close(&file);
    return has;
}

/* The cache ends in the libraries' paths. What precedes the first may look like text. */
static bool find_in_cache(const char *name)
{
    size_t size;
    const char *cache = file_map(LOADER_CACHE, &size);
    if (!cache)
        return false;
    path_set(&own, "/");
    path_add(&own, name);
    const char *end = memmem(cache, size, own.text, own.length + 1), *start = end;
    while (start && start > cache && start[-1])
        start--;
    path_set(&found, start ? strchr(start, '/') : "");
    file_unmap(cache, size);
    return exists(found.text);
}

static bool find(const char *name, const char *wanter)
{
    if (!strchr(name, '/'))
        return find_by_tag(wanter, DT_RPATH, name) || find_by_tag("", DT_RPATH, name) ||
               find_in_list(process.library_path, "", name) ||
               find_by_tag(wanter, DT_RUNPATH, name) || find_in_cache(name);
    path_set(&found, name);
    return exists(name);
}

/* A wheel that bundles a library puts a hash into its name: libmpi-0123abcd.so.40.30.4. */
static void set_plain_name(struct path *plain, const char *name)
{
    const char *suffix = strstr(name, ".so.");
    if (!suffix || suffix - name <= WHEEL_HASH_LENGTH || suffix[-WHEEL_HASH_LENGTH - 1] != '-') {
        path_set(plain, name);
        return;
    }
    const char *end = strchr(suffix + strlen(".so."), '.') ?: suffix + strlen(suffix);
    plain->length = 0;
    path_add_part(plain, name, (size_t)(suffix - name) - WHEEL_HASH_LENGTH - 1);
    path_add_part(plain, suffix, (size_t)(end - suffix));
}

/* Sets `own` to Kith's library of this name, and gives its ABI; NULL if there is none. */
static const struct abi *find_own(const char *name)
{
    for (const struct abi *abi = abis; abi < abis + ABI_COUNT; abi++) {
        path_set(&own, process.prefix);
        path_add(&own, "/");
        path_add(&own, abi->folder);
        path_add(&own, "/");
        path_add(&own, name);
        if (abi_admits(abi, name) && exists(own.text))
            return abi;
    }
    return NULL;
}

/* A name such as libmpi.so shows no ABI, but the file's own name for itself does. */
static const struct abi *find_own_by_soname(const char *path)
{
    static struct path plain;
    struct elf_file file;
    if (!elf_file_open(path, &file))
        return NULL;
    set_plain_name(&plain, elf_file_text(&file, DT_SONAME, 0) ?: "");
    elf_file_close(&file);
    return find_own(plain.text);
}

static bool is_beside_kith(const char *path, const struct abi *abi)
{
    static struct path main_library;
    path_set(&main_library, path);
    path_cut_name(&main_library);
    path_add(&main_library, abi->library);
    return library_is_kith(main_library.text);
}

/* In a container, what Kith needs was mounted with it, for an image that lacks it. */
static const char *redirect_to_brought(const char *name, const struct link_map *wanter)
{
    static struct path brought;
    if (strcmp(process.prefix, MOUNTED_PREFIX) != 0 || strchr(name, '/'))
        return name;
    path_set(&brought, MOUNTED_NEEDS "/");
    path_add(&brought, name);
    return exists(brought.text) && !find(name, wanter->l_name) ? brought.text : name;
}

const char *redirect(const char *name, const struct link_map *wanter)
{
    if (!starts_with(basename(name), LIBRARY_PREFIX))
        return redirect_to_brought(name, wanter);
    bool is_found = find(name, wanter->l_name);
    /* Programs try one path after another, and the first that exists shows the ABI they want. */
    if (!is_found && strchr(name, '/'))
        return name;
    const struct abi *abi = find_own(basename(name));
    if (!abi && is_found)
        abi = find_own_by_soname(found.text);
    if (!abi)
        return name;
    return is_found && is_beside_kith(found.text, abi) ? found.text : own.text;
}
