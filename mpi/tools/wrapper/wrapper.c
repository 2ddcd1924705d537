/* mpicc, mpicxx and mpifort: run the compiler with the flags that find Kith's header and library.
 * The prefix is wherever this program lies, so it can be moved. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/settings.h"
#include "tools/wrapper/fortran_flags.h"

#if defined(WRAP_CXX)
#define COMPILER settings.cxx
#define COMPILER_SETTING "KITH_CXX"
#elif defined(WRAP_FORTRAN)
#define COMPILER settings.fc
#define COMPILER_SETTING "KITH_FC"
#else
#define COMPILER settings.cc
#define COMPILER_SETTING "KITH_CC"
#endif

#define ABI_OPTION "--abi"
#define IS_ONE_OF(word, ...) is_listed(word, (const char *const[]){__VA_ARGS__, NULL})

enum { EXIT_USAGE = 2, EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127 };

/* The parts of the command, in their order. */
enum part { PART_COMPILER = 1, PART_COMPILE = 2, PART_USER = 4, PART_LINK = 8 };
enum { ALL_PARTS = PART_COMPILER | PART_COMPILE | PART_USER | PART_LINK };

struct abi {
    const char *name, *folder, *library, *fortran_library;
};

static const struct abi abis[] = {
    {"standard", "", "-lmpi_abi", "-lmpifort_abi"},
    {"mpich", "/kith/mpich", "-lmpi", "-lmpifort"},
    {"openmpi", "/kith/openmpi", "-lmpi", "-lmpi_mpifh"},
};

/* Ends with NULL, as execvp needs. */
struct words {
    char **word;
    size_t count;
};

struct request {
    const struct abi *abi;
    struct words user; /* the arguments that are the compiler's */
    unsigned shown;    /* the parts to print, or 0 to run the command */
    bool has_input, stops_before_link;
#ifdef WRAP_FORTRAN
    struct fortran_flags flags;
#endif
};

static void *checked(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

__attribute__((format(printf, 2, 3))) static void add(struct words *words, const char *format, ...)
{
    char *word;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    words->word = checked(reallocarray(words->word, words->count + 2, sizeof *words->word));
    words->word[words->count++] = checked(length < 0 ? NULL : word);
    words->word[words->count] = NULL;
}

static bool is_listed(const char *word, const char *const *list)
{
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list != NULL;
}

static const struct abi *find_abi(const char *name)
{
    for (size_t i = 0; i < sizeof abis / sizeof *abis; i++)
        if (strcasecmp(name, abis[i].name) == 0)
            return &abis[i];
    errx(EXIT_USAGE, ABI_OPTION " is '%s', but takes standard, mpich or openmpi", name);
}

/* The spellings of MPICH's and Open MPI's wrappers, which build systems try. */
static unsigned parts_shown_by(const char *option)
{
    if (strncmp(option, "--", 2) == 0)
        option++;
    if (IS_ONE_OF(option, "-show", "-showme", "-link_info", "-link-info"))
        return ALL_PARTS;
    if (IS_ONE_OF(option, "-compile_info", "-compile-info"))
        return ALL_PARTS & ~PART_LINK;
    if (strcmp(option, "-showme:compile") == 0)
        return PART_COMPILE;
    return strcmp(option, "-showme:link") == 0 ? PART_LINK : 0;
}

static bool takes_value(const char *option)
{
    return IS_ONE_OF(option, "-o", "-x", "-I", "-L", "-D", "-U", "-MF", "-MT", "-MQ", "-include",
                     "-isystem", "-J", "-Xlinker", "-Xassembler", "-Xpreprocessor");
}

static void pass_on(struct request *request, const char *argument)
{
    add(&request->user, "%s", argument);
    if (argument[0] != '-' || argument[1] == '\0' || argument[1] == 'l')
        request->has_input = true;
    if (IS_ONE_OF(argument, "-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"))
        request->stops_before_link = true;
}

static void parse(char **arguments, struct request *request)
{
    for (const char *argument; (argument = *arguments++);) {
        if (strcmp(argument, ABI_OPTION) == 0) {
            request->abi = find_abi(*arguments ? *arguments++ : "");
        } else if (strncmp(argument, ABI_OPTION "=", strlen(ABI_OPTION "=")) == 0) {
            request->abi = find_abi(argument + strlen(ABI_OPTION "="));
        } else if (parts_shown_by(argument)) {
            request->shown = parts_shown_by(argument);
        } else if (strcmp(argument, "-echo") == 0) {
            /* MPICH's option, which the compiler would take for the entry point "cho". */
            errx(EXIT_USAGE, "-echo is not supported; -show prints the command");
        } else {
            pass_on(request, argument);
            if (takes_value(argument) && *arguments)
                add(&request->user, "%s", *arguments++);
        }
    }
}

static char *find_prefix(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        err(EXIT_FAILURE, "cannot find where Kith is installed: /proc/self/exe");
    *strrchr(path, '/') = '\0';
    char *bin = strrchr(path, '/');
    if (bin)
        *bin = '\0';
    if (strchr(path, ':'))
        errx(EXIT_FAILURE, "a library path cannot hold ':', so move Kith out of %s", path);
    return path;
}

/* Either a path, which may hold blanks, or a command such as "ccache gcc". */
static void add_compiler(struct words *command)
{
    if (access(COMPILER, X_OK) == 0) {
        add(command, "%s", COMPILER);
        return;
    }
    for (const char *rest = COMPILER; *rest; rest += strspn(rest, " \t")) {
        int length = (int)strcspn(rest, " \t");
        add(command, "%.*s", length, rest);
        rest += length;
    }
}

/* The compiler would otherwise take the system's mpi.h and libmpi without a word. */
static void check_installed(const char *prefix, const struct abi *abi)
{
    char header[PATH_MAX];
    snprintf(header, sizeof header, "%s/include%s/mpi.h", prefix, abi->folder);
    if (access(header, F_OK) != 0)
        err(EXIT_USAGE, "this Kith cannot build for the %s ABI: %s", abi->name, header);
}

static void compose(const struct request *request, unsigned parts, struct words *command)
{
    const struct abi *abi = request->abi;
    char *prefix = find_prefix();
    check_installed(prefix, abi);
    if (parts & PART_COMPILER)
        add_compiler(command);
#ifdef WRAP_FORTRAN
    if (parts & PART_COMPILE && request->flags.widens_kinds && !request->flags.forbids_descriptors)
        add(command, "-I%s/include%s/checked", prefix, abi->folder);
#endif
    if (parts & PART_COMPILE)
        add(command, "-I%s/include%s", prefix, abi->folder);
#ifdef SANITIZERS
    /* A sanitizer's runtime has to be the first library of the program. */
    if (parts & (PART_COMPILE | PART_LINK))
        add(command, "-fsanitize=" SANITIZERS);
#endif
#ifdef WRAP_FORTRAN
    /* With mpif.h, buffers of two types in one file would be an error. */
    if (parts & PART_COMPILE)
        add(command, "-fallow-argument-mismatch");
#endif
    /* Before the user's folders, which may hold another MPI's libmpi. */
    if (parts & PART_LINK)
        add(command, "-L%s/lib%s", prefix, abi->folder);
    for (size_t i = 0; parts & PART_USER && i < request->user.count; i++)
        add(command, "%s", request->user.word[i]);
    if (parts & PART_LINK) {
        /* Not -Wl, which would split a path at its commas. */
        add(command, "-Xlinker");
        add(command, "-rpath");
        add(command, "-Xlinker");
        add(command, "%s/lib%s", prefix, abi->folder);
#ifdef WRAP_FORTRAN
        add(command, "%s", abi->fortran_library);
#endif
        add(command, "%s", abi->library);
    }
    free(prefix);
}

/* CMake reads only double quotes, and only after the option's letter: -I"/a b". */
static void print_quoted(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        fputs(word, stdout);
        return;
    }
    int bare = strncmp(word, "-I", 2) == 0 || strncmp(word, "-L", 2) == 0 ? 2 : 0;
    printf("%.*s\"", bare, word);
    for (word += bare; *word; word++)
        printf(strchr("\"\\$`", *word) ? "\\%c" : "%c", *word);
    putchar('"');
}

static _Noreturn void show(const struct words *command)
{
    for (size_t i = 0; i < command->count; i++) {
        print_quoted(command->word[i]);
        putchar(i + 1 < command->count ? ' ' : '\n');
    }
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot print the command");
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    struct reason why;
    if (!settings_load(&why))
        errx(EXIT_USAGE, "%s", why.text);

    struct request request = {.abi = &abis[0]};
    parse(argv + (argc > 0), &request);
#ifdef WRAP_FORTRAN
    fortran_flags_read_line(&request.flags, COMPILER);
    for (size_t i = 0; i < request.user.count; i++)
        fortran_flags_read(&request.flags, request.user.word[i]);
#endif
    unsigned parts = request.shown ? request.shown : ALL_PARTS;
    if (parts == ALL_PARTS && (request.stops_before_link || !(request.has_input || request.shown)))
        parts &= ~PART_LINK;

    struct words command = {0};
    compose(&request, parts, &command);
    if (request.shown)
        show(&command);
#ifdef WRAP_FORTRAN
    fortran_flags_explain_failure(&request.flags);
#endif
    execvp(command.word[0], command.word);
    err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE,
        "cannot run the compiler '%s' (" COMPILER_SETTING " chooses another)", command.word[0]);
}
