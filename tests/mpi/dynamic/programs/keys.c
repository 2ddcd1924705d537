/* Spawns itself, and has each child describe its start.
 *
 * usage: keys [@COMMAND] [+NAME=VALUE] [KEY=VALUE]... [and the same for another command]...
 * A + sets a variable in the parent. With no arguments, it describes its own start. */
#include <mpi.h>

#include "check.h"

enum { MOST_COMMANDS = 4 };

static const char *errhandler_of(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    return handler == MPI_ERRORS_RETURN      ? "mpi_errors_return"
           : handler == MPI_ERRORS_ABORT     ? "mpi_errors_abort"
           : handler == MPI_ERRORS_ARE_FATAL ? "mpi_errors_are_fatal"
                                             : "unknown";
}

static void name_initial_errhandler(MPI_Info info, char *name)
{
    int length = MPI_MAX_INFO_VAL, found;
    MPI_Info_get_string(info, "mpi_initial_errhandler", &length, name, &found);
    CHECK(found);
}

static void check_that_errors_return(const char *initial)
{
    if (strcmp(initial, "mpi_errors_return") != 0)
        return;
    char port[MPI_MAX_PORT_NAME];
    CHECK_ERROR_CLASS(MPI_Info_set(MPI_INFO_NULL, "a", "b"), MPI_ERR_INFO);
    CHECK_ERROR_CLASS(MPI_Barrier(MPI_COMM_WORLD), MPI_ERR_OTHER);
    CHECK_ERROR_CLASS(MPI_Open_port(MPI_INFO_NULL, port), MPI_ERR_OTHER);
}

static void describe(MPI_Comm parent, const char *initial)
{
    char shown[MPI_MAX_INFO_VAL];
    name_initial_errhandler(MPI_INFO_ENV, shown);
    CHECK_EQ(strcmp(shown, initial), 0);
    CHECK_EQ(strcmp(errhandler_of(MPI_COMM_WORLD), initial), 0);
    CHECK_EQ(strcmp(errhandler_of(MPI_COMM_SELF), initial), 0);
    CHECK(parent == MPI_COMM_NULL || strcmp(errhandler_of(parent), initial) == 0);
    printf("%d %s A=%s B=%s\n", check_rank(), initial, getenv("A") ?: "", getenv("B") ?: "");
}

static MPI_Comm spawn(char *self, char **words)
{
    char *commands[MOST_COMMANDS] = {self};
    MPI_Info infos[MOST_COMMANDS];
    int last = 0;
    MPI_Info_create(&infos[0]);
    for (char *word; (word = *words++);) {
        char *equals = strchr(word, '=');
        if (strcmp(word, "and") == 0) {
            commands[++last] = self;
            MPI_Info_create(&infos[last]);
        } else if (*word == '@') {
            commands[last] = word + 1;
        } else if (*word == '+') {
            putenv(word + 1);
        } else {
            *equals = '\0';
            MPI_Info_set(infos[last], word, equals + 1);
        }
    }
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int length, code = MPI_Comm_spawn_multiple(last + 1, commands, MPI_ARGVS_NULL,
                                               (int[MOST_COMMANDS]){1, 1, 1, 1}, infos, 0,
                                               MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &length);
    if (code != MPI_SUCCESS)
        puts(text);
    while (last >= 0)
        MPI_Info_free(&infos[last--]);
    return children;
}

int main(int argc, char **argv)
{
    char initial[MPI_MAX_INFO_VAL];
    MPI_Info info;
    MPI_Info_create_env(argc, argv, &info);
    name_initial_errhandler(info, initial);
    MPI_Info_free(&info);
    check_that_errors_return(initial);

    MPI_Init(NULL, NULL);
    MPI_Comm others;
    MPI_Comm_get_parent(&others);
    if (argc == 1)
        describe(others, initial);
    else
        others = spawn(argv[0], argv + 1);
    if (others != MPI_COMM_NULL)
        MPI_Comm_disconnect(&others);
    MPI_Finalize();
    check_that_errors_return(initial);
    return 0;
}
