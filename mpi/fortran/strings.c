/* Procedures that take arrays of strings, or are told how much room a string has. */
#include "fortran/special.h"

static struct fortran_text text_at(struct fortran_text array, size_t index)
{
    return (struct fortran_text){array.start + index * (size_t)array.length, array.length};
}

static bool is_blank(struct fortran_text text)
{
    for (int i = 0; i < text.length; i++)
        if (text.start[i] != ' ')
            return false;
    return true;
}

/* Every `step`th string, as a list that ends with NULL. */
static char **list_from_fortran(struct fortran_text array, size_t count, size_t step)
{
    char **list = fortran_allocate((count + 1) * sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = text_from_fortran(text_at(array, i * step), true);
    list[count] = NULL;
    return list;
}

static void list_free(char **list)
{
    for (char **each = list; each && *each; each++)
        free(*each);
    free(list);
}

/* A blank string ends them. */
static char **arguments_from_fortran(struct fortran_text array, size_t step)
{
    size_t count = 0;
    while (!is_blank(text_at(array, count * step)))
        count++;
    return list_from_fortran(array, count, step);
}

static bool stands_for_none(struct fortran_text argv)
{
    const char *at = in_own_blocks(argv.start);
    return IS_SENTINEL(at, ARGV_NULL) || IS_SENTINEL(at, ARGVS_NULL);
}

/* The arrays mean nothing on the other ranks, so they cannot be read there. */
int fortran_comm_spawn(const char *command, struct fortran_text argv, int maxprocs, MPI_Info info,
                       int root, MPI_Comm comm, MPI_Comm *intercomm, int *errcodes)
{
    int rank, error = PMPI_Comm_rank(comm, &rank);
    if (error)
        return error;
    char **list = rank == root && !stands_for_none(argv) ? arguments_from_fortran(argv, 1) : NULL;
    error = PMPI_Comm_spawn(command, list, maxprocs, info, root, comm, intercomm, errcodes);
    list_free(list);
    return error;
}

int fortran_comm_spawn_multiple(int count, struct fortran_text commands, struct fortran_text argvs,
                                const int *maxprocs, const MPI_Fint *infos, int root, MPI_Comm comm,
                                MPI_Comm *intercomm, int *errcodes)
{
    int rank, error = PMPI_Comm_rank(comm, &rank);
    if (error)
        return error;
    size_t known = rank == root && count > 0 ? (size_t)count : 0;
    bool has_arguments = !stands_for_none(argvs);
    char **c_commands = list_from_fortran(commands, known, 1);
    char ***c_argvs = fortran_allocate(known * sizeof *c_argvs);
    MPI_Info *c_infos = fortran_allocate(known * sizeof *c_infos);
    for (size_t i = 0; i < known; i++) {
        c_argvs[i] = has_arguments ? arguments_from_fortran(text_at(argvs, i), known) : NULL;
        c_infos[i] = FROM_FORTRAN(MPI_Info, MPI_Info, infos[i]);
    }
    error = PMPI_Comm_spawn_multiple(count, c_commands, has_arguments ? c_argvs : MPI_ARGVS_NULL,
                                     maxprocs, c_infos, root, comm, intercomm, errcodes);
    for (size_t i = 0; i < known; i++)
        list_free(c_argvs[i]);
    free(c_infos);
    free(c_argvs);
    list_free(c_commands);
    return error;
}

static int at_most(int length, struct fortran_text text)
{
    return length < text.length ? length : text.length;
}

int fortran_info_get(MPI_Info info, const char *key, int valuelen, struct fortran_text value,
                     int *flag)
{
    char *text = fortran_allocate((size_t)value.length + 1);
    int error = PMPI_Info_get(info, key, at_most(valuelen, value), text, flag);
    if (!error && *flag)
        text_to_fortran(text, value);
    free(text);
    return error;
}

/* C's lengths count the NUL. In both languages 0 asks for the length alone. */
static int room_in_c(int length, struct fortran_text text)
{
    return length > 0 ? at_most(length, text) + 1 : length;
}

static void deliver(const char *text, int needed_in_c, int *length, struct fortran_text out)
{
    if (*length > 0)
        text_to_fortran(text, out);
    *length = needed_in_c - 1;
}

int fortran_info_get_string(MPI_Info info, const char *key, int *buflen, struct fortran_text value,
                            int *flag)
{
    char *text = fortran_allocate((size_t)value.length + 1);
    int room = room_in_c(*buflen, value);
    int error = PMPI_Info_get_string(info, key, &room, text, flag);
    if (!error && *flag)
        deliver(text, room, buflen, value);
    free(text);
    return error;
}

int fortran_session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *pset_len,
                                 struct fortran_text pset_name)
{
    char *text = fortran_allocate((size_t)pset_name.length + 1);
    int room = room_in_c(*pset_len, pset_name);
    int error = PMPI_Session_get_nth_pset(session, info, n, &room, text);
    if (!error)
        deliver(text, room, pset_len, pset_name);
    free(text);
    return error;
}
