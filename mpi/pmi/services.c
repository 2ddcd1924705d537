#include "pmi/services.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pmi/backend.h"
#include "pmi/channel.h"
#include "pmi/names.h"

static struct names own_names;

/* The words of a request, as they are written. */
struct request {
    FILE *stream;
    char *words;
    size_t bytes;
};

static void request_begin(struct request *request)
{
    *request = (struct request){0};
    request->stream = open_memstream(&request->words, &request->bytes);
}

static void add_word(struct request *request, const char *word)
{
    if (request->stream)
        fprintf(request->stream, "%s%c", word ? word : "", '\0');
}

static void add_number(struct request *request, int number)
{
    if (request->stream)
        fprintf(request->stream, "%d%c", number, '\0');
}

static bool request_end(struct request *request, enum frame_type type, struct answer *answer,
                        struct reason *why)
{
    bool written = request->stream && !ferror(request->stream);
    written &= request->stream && fclose(request->stream) == 0;
    bool answered;
    if (!written)
        answered = refuse(why, "no memory for a request to mpiexec");
    else if (request->bytes > CHANNEL_REQUEST_MOST)
        answered =
            refuse(why, "the arguments and variables take %zu bytes, and mpiexec takes %d at most",
                   request->bytes, CHANNEL_REQUEST_MOST);
    else
        answered = pmi_mpiexec_ask(type, request->words, request->bytes, answer, why);
    free(request->words);
    return answered;
}

/* Their count, and then those. `words` ends with NULL, or is NULL. */
static void add_list(struct request *request, char *const *words)
{
    int count = 0;
    while (words && words[count])
        count++;
    add_number(request, count);
    for (int i = 0; i < count; i++)
        add_word(request, words[i]);
}

static void add_program(struct request *request, const struct pmi_program *program)
{
    add_number(request, program->ranks);
    add_number(request, program->appnum);
    add_word(request, program->folder);
    add_word(request, program->search);
    add_word(request, program->errhandler);
    add_word(request, program->hosts);
    add_word(request, program->variables);
    add_word(request, program->command);
    add_list(request, program->arguments);
}

bool pmi_spawn(const struct pmi_program *programs, int count, const char *parent_port, int *number,
               struct reason *why)
{
    if (!pmi_mpiexec_joined())
        return refuse(why, "only Kith's mpiexec can spawn processes, and it did not start this "
                           "job; run the program with 'mpiexec -n 1', or more ranks");
    struct request request;
    request_begin(&request);
    add_word(&request, parent_port);
    char *here = getcwd(NULL, 0);
    add_word(&request, here);
    free(here);
    struct utsname machine;
    uname(&machine);
    add_word(&request, machine.nodename);
    add_list(&request, environ);
    for (int i = 0; i < count; i++)
        if (programs[i].ranks > 0)
            add_program(&request, &programs[i]);
    struct answer answer;
    if (!request_end(&request, FRAME_SPAWN, &answer, why))
        return false;
    *number = pmi_number(answer.text);
    return true;
}

bool pmi_spawned_runs(int number, struct reason *why)
{
    struct request request;
    struct answer answer;
    request_begin(&request);
    add_number(&request, number);
    return request_end(&request, FRAME_SPAWNED, &answer, why);
}

static bool ask_about_name(enum frame_type type, const char *service, const char *port,
                           struct answer *answer, struct reason *why)
{
    struct request request;
    request_begin(&request);
    add_word(&request, service);
    add_word(&request, port);
    return request_end(&request, type, answer, why);
}

bool pmi_publish(const char *service, const char *port, struct reason *why)
{
    struct answer answer;
    return pmi_mpiexec_joined() ? ask_about_name(FRAME_PUBLISH, service, port, &answer, why)
                                : names_publish(&own_names, service, port, 0, why);
}

bool pmi_unpublish(const char *service, const char *port, struct reason *why)
{
    struct answer answer;
    return pmi_mpiexec_joined() ? ask_about_name(FRAME_UNPUBLISH, service, port, &answer, why)
                                : names_unpublish(&own_names, service, port, why);
}

bool pmi_lookup(const char *service, size_t room, char *port, struct reason *why)
{
    struct answer answer;
    const char *found = answer.text;
    if (!(pmi_mpiexec_joined() ? ask_about_name(FRAME_LOOKUP, service, NULL, &answer, why)
                               : names_lookup(&own_names, service, &found, why)))
        return false;
    size_t bytes = strlen(found) + 1;
    if (bytes > room)
        return refuse(why, "the port of the service '%.100s' does not fit MPI_MAX_PORT_NAME",
                      service);
    memcpy(port, found, bytes);
    return true;
}
