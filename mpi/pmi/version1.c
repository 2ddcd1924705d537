/* A client of the PMI-1 wire protocol, which Hydra and Slurm's pmi2 plugin serve. Requests and
 * answers are lines of blank-separated key=value fields. */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "locality/clock.h"
#include "pmi/backend.h"
#include "pmi/channel.h"

enum {
    LINE_MOST = 1024,   /* servers cut longer lines, whatever they say of values */
    LINE_OVERHEAD = 80, /* what a put takes besides its value and the store's name */
    STORE_NAME_MOST = 256,
    KEY_MOST = 40,
    HEX_BASE = 16,
    DRAIN_PAUSES = 1000,
    DRAIN_PAUSE_US = 1000,
};

static struct {
    int stream;
    int rank, size;
    char store[STORE_NAME_MOST + 1]; /* the name of the job's key-value store */
    size_t piece;                    /* the bytes that fit in one value */
    unsigned round;                  /* keeps keys apart: none may be put twice */
    char input[2 * LINE_MOST];
    size_t received;
    char answer[2 * LINE_MOST];
} client = {.stream = -1};

/* The value of a field of the last answer, which ends at a blank; or NULL. */
static const char *field(const char *key)
{
    size_t length = strlen(key);
    for (const char *at = client.answer; *at; at += strspn(at, " ")) {
        if (strncmp(at, key, length) == 0 && at[length] == '=')
            return at + length + 1;
        at += strcspn(at, " ");
    }
    return NULL;
}

static bool field_text(const char *key, char *text, size_t room)
{
    const char *value = field(key);
    size_t length = value ? strcspn(value, " ") : 0;
    if (!value || length >= room)
        return false;
    memcpy(text, value, length);
    text[length] = '\0';
    return true;
}

static int field_number(const char *key)
{
    char text[KEY_MOST];
    return field_text(key, text, sizeof text) ? pmi_number(text) : -1;
}

static bool lost(struct reason *why)
{
    return refuse(why, "lost the channel to the PMI-1 launcher: %m");
}

static bool receive_line(struct reason *why)
{
    char *end;
    while (!(end = memchr(client.input, '\n', client.received))) {
        size_t room = sizeof client.input - client.received;
        if (room == 0)
            return refuse(why, "the PMI-1 launcher sent a line of over %zu bytes", client.received);
        ssize_t bytes = channel_receive(client.stream, client.input + client.received, room, NULL);
        if (bytes == 0)
            errno = ECONNRESET;
        if (bytes <= 0)
            return lost(why);
        client.received += (size_t)bytes;
    }
    *end = '\0';
    size_t length = (size_t)(end + 1 - client.input);
    memcpy(client.answer, client.input, length);
    client.received -= length;
    memmove(client.input, end + 1, client.received);
    return true;
}

static bool expect(const char *command, struct reason *why)
{
    if (!receive_line(why))
        return false;
    char answered[KEY_MOST];
    if (field_text("cmd", answered, sizeof answered) && strcmp(answered, command) == 0 &&
        (!field("rc") || field_number("rc") == 0))
        return true;
    /* A value may be the secret. */
    const char *value = field("value");
    int shown = (int)(value ? (size_t)(value - client.answer) : strlen(client.answer));
    return refuse(why, "the PMI-1 launcher answered '%.*s' in place of a good %s", shown,
                  client.answer, command);
}

/* Sends a request, and reads an answer whose command is `answer`. */
__attribute__((format(printf, 3, 4))) static bool ask(const char *answer, struct reason *why,
                                                      const char *format, ...)
{
    char line[LINE_MOST];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!channel_send_all(client.stream, line, MIN((size_t)length, sizeof line - 1)))
        return lost(why);
    return expect(answer, why);
}

static bool connect_by_descriptor(const char *text, struct reason *why)
{
    int stream = pmi_number(text);
    struct stat status;
    int error = stream < 0 ? EBADF : fstat(stream, &status) ? errno : 0;
    if (error && error != EBADF)
        return refuse(why, "cannot examine PMI_FD=%s: %m", text);
    if (error || !S_ISSOCK(status.st_mode))
        return refuse(why,
                      "cannot reach the launcher: PMI_FD=%s is not an open socket. Make the "
                      "wrapper keep descriptors open, or give Hydra -pmi-port",
                      text);
    fcntl(stream, F_SETFD, FD_CLOEXEC);
    client.stream = stream;
    client.rank = pmi_number(getenv("PMI_RANK"));
    client.size = pmi_number(getenv("PMI_SIZE"));
    return true;
}

static int dial(const struct addrinfo *addresses)
{
    for (const struct addrinfo *at = addresses; at; at = at->ai_next) {
        int stream = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (stream < 0)
            continue;
        if (TEMP_FAILURE_RETRY(connect(stream, at->ai_addr, at->ai_addrlen)) == 0) {
            setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            return stream;
        }
        close(stream);
    }
    return -1;
}

/* A server that is reached by port must first be told who calls. */
static bool introduce(struct reason *why)
{
    int id = pmi_number(getenv("PMI_ID"));
    if (id < 0)
        return refuse(why, "cannot join the launcher's job: PMI_ID does not hold a number");
    if (!ask("initack", why, "cmd=initack pmiid=%d\n", id) || !expect("set", why))
        return false;
    client.size = field_number("size");
    if (!expect("set", why))
        return false;
    client.rank = field_number("rank");
    return expect("set", why); /* the debugging level */
}

static bool connect_by_port(const char *text, struct reason *why)
{
    const char *colon = strrchr(text, ':');
    if (!colon)
        return refuse(why, "cannot reach the launcher: PMI_PORT=%s is not host:port", text);
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - text), text);
    struct addrinfo *addresses;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, colon + 1, &hints, &addresses);
    if (error)
        return refuse(why, "cannot reach the launcher at PMI_PORT=%s: %s", text,
                      gai_strerror(error));
    client.stream = dial(addresses);
    if (client.stream < 0)
        refuse(why, "cannot reach the launcher at PMI_PORT=%s: %m", text);
    freeaddrinfo(addresses);
    return client.stream >= 0 && introduce(why);
}

static bool version1_connect(int *channel, struct reason *why)
{
    const char *descriptor = getenv("PMI_FD");
    const char *port = getenv("PMI_PORT");
    if (descriptor && *descriptor ? !connect_by_descriptor(descriptor, why)
                                  : !connect_by_port(port ? port : "", why))
        return false;
    if (client.rank < 0 || client.rank >= client.size)
        return refuse(why, "the launcher gave no valid rank and size (PMI_RANK, PMI_SIZE)");
    if (!ask("response_to_init", why, "cmd=init pmi_version=1 pmi_subversion=1\n"))
        return false;
    *channel = client.stream;
    return true;
}

static bool find_store(struct reason *why)
{
    if (!ask("my_kvsname", why, "cmd=get_my_kvsname\n"))
        return false;
    if (!field_text("kvsname", client.store, sizeof client.store))
        return refuse(why, "the PMI-1 launcher did not name its key-value store");
    if (!ask("maxes", why, "cmd=get_maxes\n"))
        return false;
    /* The limit counts a terminating zero, and each byte takes two digits. */
    int room = LINE_MOST - LINE_OVERHEAD - (int)strlen(client.store);
    int stated = field_number("vallen_max") - 1;
    int piece = MIN(stated, room) / 2;
    if (piece < 1)
        return refuse(why, "the PMI-1 launcher has no room for values: '%s'", client.answer);
    client.piece = (size_t)piece;
    return true;
}

static enum joining version1_join(const char *shm_group, struct pmi_job *job, struct reason *why)
{
    (void)shm_group;
    if (!find_store(why) || !ask("appnum", why, "cmd=get_appnum\n"))
        return JOINING_FAILED;
    int appnum = field_number("appnum");
    if (!ask("universe_size", why, "cmd=get_universe_size\n"))
        return JOINING_FAILED;
    int universe_size = field_number("size");
    *job = (struct pmi_job){.rank = client.rank,
                            .size = client.size,
                            .appnum = MAX(appnum, 0),
                            .universe_size = MAX(universe_size, client.size),
                            .arena = -1,
                            .launcher = channel_peer(client.stream).pid};
    return JOINING_DONE;
}

static const char hex_digits[] = "0123456789abcdef";

static void encode(const uint8_t *data, size_t bytes, char *text)
{
    for (size_t i = 0; i < bytes; i++) {
        *text++ = hex_digits[data[i] / HEX_BASE];
        *text++ = hex_digits[data[i] % HEX_BASE];
    }
    *text = '\0';
}

static int digit_value(char digit)
{
    return (int)(strchr(hex_digits, digit) - hex_digits);
}

static bool decode(const char *text, size_t bytes, uint8_t *data)
{
    if (!text || strspn(text, hex_digits) != 2 * bytes)
        return false;
    for (size_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)(digit_value(text[2 * i]) * HEX_BASE + digit_value(text[2 * i + 1]));
    return true;
}

#define KEY_FORMAT "kvsname=%s key=kith%u-%d-%zu"

static bool put(const uint8_t *data, size_t bytes, struct reason *why)
{
    for (size_t done = 0; done < bytes; done += client.piece) {
        char value[LINE_MOST];
        encode(data + done, MIN(client.piece, bytes - done), value);
        if (!ask("put_result", why, "cmd=put " KEY_FORMAT " value=%s\n", client.store, client.round,
                 client.rank, done, value))
            return false;
    }
    return true;
}

static bool get(int rank, size_t bytes, uint8_t *data, struct reason *why)
{
    for (size_t done = 0; done < bytes; done += client.piece) {
        if (!ask("get_result", why, "cmd=get " KEY_FORMAT "\n", client.store, client.round, rank,
                 done))
            return false;
        if (!decode(field("value"), MIN(client.piece, bytes - done), data + done))
            return refuse(why, "the PMI-1 launcher returned a damaged value of rank %d", rank);
    }
    return true;
}

static bool barrier(struct reason *why)
{
    return ask("barrier_out", why, "cmd=barrier_in\n");
}

/* Hydra lets the others wait for a rank that exits before MPI_Init, as one in a container does when
 * it is killed. */
static bool first_barrier(struct reason *why)
{
    static const char request[] = "cmd=barrier_in\n";
    int64_t seconds = pmi_start_timeout();
    int64_t deadline = seconds ? clock_running() + seconds * SECOND : CLOCK_NEVER;
    if (!channel_send_all(client.stream, request, strlen(request)))
        return lost(why);
    if (!client.received && !clock_poll(&(struct pollfd){client.stream, POLLIN, 0}, 1, deadline))
        return refuse(
            why,
            "not all ranks called MPI_Init within %d s (KITH_START_TIMEOUT); one may have "
            "ended before that",
            (int)seconds);
    return expect("barrier_out", why);
}

static bool version1_share_secret(struct pmi_job *job, struct reason *why)
{
    client.round++;
    if (client.rank != 0)
        return first_barrier(why) && get(0, sizeof job->secret, job->secret.bytes, why);
    proof_random(&job->secret, sizeof job->secret);
    return put(job->secret.bytes, sizeof job->secret, why) && first_barrier(why);
}

static bool version1_exchange(const void *mine, size_t bytes, void *all, struct reason *why)
{
    client.round++;
    if (!put(mine, bytes, why) || !barrier(why))
        return false;
    uint8_t *slots = all;
    memmove(slots + (size_t)client.rank * bytes, mine, bytes);
    for (int rank = 0; rank < client.size; rank++)
        if (rank != client.rank && !get(rank, bytes, slots + (size_t)rank * bytes, why))
            return false;
    return true;
}

static void version1_finish(void)
{
    struct reason ignored;
    ask("finalize_ack", &ignored, "cmd=finalize\n");
    close(client.stream);
    client.stream = -1;
}

static bool server_is_slurm(void)
{
    return getenv("PMI_JOBID") && getenv("SLURM_STEP_ID");
}

/* Hydra drops the output that it has not read when an abort comes, such as the abort's reason. */
static void wait_until_read(int stream)
{
    struct stat status;
    if (fstat(stream, &status) != 0 || !S_ISFIFO(status.st_mode))
        return;
    int unread;
    for (int i = 0; i < DRAIN_PAUSES && ioctl(stream, FIONREAD, &unread) == 0 && unread > 0; i++)
        usleep(DRAIN_PAUSE_US);
}

/* Slurm ignores the code, but prints this process's status if it exits before it is killed. */
static bool version1_abort(int code)
{
    wait_until_read(STDOUT_FILENO);
    wait_until_read(STDERR_FILENO);
    char line[KEY_MOST];
    int length = snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", channel_abort_status(code));
    return channel_send_all(client.stream, line, (size_t)length) && !server_is_slurm();
}

/* Slurm would leave the other ranks waiting, and Hydra those on other hosts. */
static bool version1_announce_exit(void)
{
    return version1_abort(pmi_exit_status() ? pmi_exit_status() : EXIT_FAILURE);
}

const struct pmi_backend pmi_version1 = {
    .contacts = {"PMI_FD", "PMI_PORT"},
    .connect = version1_connect,
    .join = version1_join,
    .share_secret = version1_share_secret,
    .exchange = version1_exchange,
    .leave = barrier,
    .finish = version1_finish,
    .abort = version1_abort,
    .announce_exit = version1_announce_exit,
};
