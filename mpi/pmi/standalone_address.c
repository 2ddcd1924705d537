/* The sockets of a job with no launcher. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "locality/clock.h"
#include "locality/silence.h"
#include "locality/stdio_guard.h"
#include "pmi/backend.h"
#include "pmi/standalone.h"

enum {
    CALL_PATIENCE_SECONDS = 3,
    /* Any user may call: it is the secret that keeps strangers out. The sticky bit, which means
     * nothing on a socket, tells rank 0's from other programs'. */
    SOCKET_MODE = S_ISVTX | DEFFILEMODE,
};

static bool is_path(const char *server)
{
    return strchr(server, '/');
}

static struct sockaddr_un path_address(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

bool standalone_check_address(const char *server, struct reason *why)
{
    const size_t room = sizeof path_address("").sun_path;
    if (is_path(server) && strlen(server) >= room)
        return refuse(why, "KITH_SERVER is a path of %zu bytes, but a socket's has %zu at most",
                      strlen(server), room - 1);
    const char *colon = strrchr(server, ':');
    int port = colon && colon != server ? pmi_number(colon + 1) : -1;
    if (is_path(server) ? server[strlen(server) - 1] == '/' : port < 1 || port > UINT16_MAX)
        return refuse(why,
                      "KITH_SERVER is '%.100s', but takes a socket's path, such as "
                      "/run/kith/job.sock, or rank 0's host:port",
                      server);
    return true;
}

char *standalone_folder(const char *server)
{
    const char *slash = strrchr(server, '/');
    return slash ? strndup(server, (size_t)(slash + 1 - server)) : NULL;
}

static int resolve(const char *server, int flags, struct addrinfo **addresses)
{
    const char *colon = strrchr(server, ':');
    int brackets = server[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - server) - 2 * brackets, server + brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    return getaddrinfo(host, colon + 1, &hints, addresses);
}

static void set_number(int stream, int level, int option, int value)
{
    setsockopt(stream, level, option, &value, sizeof value);
}

static void set_patience(int stream, int option, int seconds)
{
    setsockopt(stream, SOL_SOCKET, option, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

/* Returns -1 and keeps errno. */
static int abandon(int stream)
{
    int error = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(stream);
    errno = error;
    return -1;
}

static int call(const struct sockaddr *address, socklen_t length)
{
    int stream = ABOVE_STDIO(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (stream < 0)
        return -1;
    set_patience(stream, SO_SNDTIMEO, CALL_PATIENCE_SECONDS);
    set_patience(stream, SO_RCVTIMEO, STANDALONE_ANSWER_SECONDS);
    return connect(stream, address, length) == 0 ? stream : abandon(stream);
}

static int call_path(const char *path)
{
    struct sockaddr_un address = path_address(path);
    return call((struct sockaddr *)&address, sizeof address);
}

/* TCP can connect a caller to itself at a local port on which nobody listens yet. */
static bool reached_itself(int stream)
{
    struct sockaddr_storage near = {0}, far = {0};
    getsockname(stream, (struct sockaddr *)&near, &(socklen_t){sizeof near});
    getpeername(stream, (struct sockaddr *)&far, &(socklen_t){sizeof far});
    return memcmp(&near, &far, sizeof near) == 0;
}

static int call_any(const struct addrinfo *addresses)
{
    for (const struct addrinfo *at = addresses; at; at = at->ai_next) {
        int stream = call(at->ai_addr, at->ai_addrlen);
        if (stream < 0)
            continue;
        if (!reached_itself(stream))
            return stream;
        setsockopt(stream, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        close(stream);
        errno = ECONNREFUSED;
    }
    return -1;
}

bool standalone_call(const char *server, int *stream, struct reason *why)
{
    struct addrinfo *addresses = NULL;
    int error = is_path(server) ? 0 : resolve(server, 0, &addresses);
    if (error)
        return refuse(why, "%s", gai_strerror(error));
    int called = addresses ? call_any(addresses) : call_path(server);
    if (called < 0)
        reason_write(why, "%m");
    else
        *stream = called;
    if (addresses)
        freeaddrinfo(addresses);
    return called >= 0;
}

/* The limit also ends a connection whose other end has no room for so long, which only
 * standalone_send_long can bring about. */
static void limit_unacknowledged(int stream, int seconds)
{
    set_number(stream, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * (SECOND / MILLISECOND));
}

void standalone_settle(int stream, int patience)
{
    set_patience(stream, SO_SNDTIMEO, 0);
    set_patience(stream, SO_RCVTIMEO, 0);
    set_number(stream, IPPROTO_TCP, TCP_NODELAY, 1);
    limit_unacknowledged(stream, patience);
    silence_limit_idle(stream, patience);
}

bool standalone_may_be_stopped(const char *server, int stream, int *probe)
{
    struct stat status;
    if (is_path(server))
        return stat(server, &status) == 0 && status.st_mode & S_ISVTX;
    if (*probe < 0)
        *probe = silence_start_probe(stream);
    return !silence_probe_answered(*probe);
}

static int listen_on(const void *address, socklen_t length)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int listener = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    set_number(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_number(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    silence_mark_listener(listener);
    if (bind(listener, address, length) != 0 || listen(listener, SOMAXCONN) != 0)
        return abandon(listener);
    return listener;
}

static bool is_dead_socket(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    int stream = call_path(path);
    if (stream >= 0)
        close(stream);
    return stream < 0 && errno == ECONNREFUSED;
}

void standalone_remove_dead(const char *server)
{
    if (is_path(server) && is_dead_socket(server))
        unlink(server);
}

/* A dying process may close its listener last, which ends this call. A new rank 0 would greet. */
void standalone_remove_dying(const char *server)
{
    int stream = is_path(server) ? call_path(server) : -1;
    if (stream >= 0) {
        recv(stream, &(char){0}, 1, 0);
        close(stream);
    }
    standalone_remove_dead(server);
}

static int listen_on_path(const char *path)
{
    standalone_remove_dead(path);
    struct sockaddr_un address = path_address(path);
    int listener = listen_on(&address, sizeof address);
    if (listener >= 0)
        (void)!fchmodat(AT_FDCWD, path, SOCKET_MODE, AT_SYMLINK_NOFOLLOW);
    return listener;
}

/* A name may lead elsewhere on rank 0's host than on the others, or nowhere yet, and an address may
 * be a forwarded one. So all interfaces are served, unless an address of this host is spelt out. */
static int listen_on_port(const char *server)
{
    struct addrinfo *exact;
    bool loopback = strncasecmp(server, "localhost:", strlen("localhost:")) == 0;
    if (resolve(server, loopback ? 0 : AI_NUMERICHOST, &exact) == 0) {
        int listener = -1;
        for (const struct addrinfo *at = exact; at && listener < 0; at = at->ai_next)
            listener = listen_on(at->ai_addr, at->ai_addrlen);
        freeaddrinfo(exact);
        if (listener >= 0 || loopback || errno != EADDRNOTAVAIL)
            return listener;
    }
    in_port_t port = htons((uint16_t)pmi_number(strrchr(server, ':') + 1));
    struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = port};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = port};
    int listener = listen_on(&both, sizeof both);
    return listener < 0 && errno == EAFNOSUPPORT ? listen_on(&ipv4, sizeof ipv4) : listener;
}

bool standalone_listen(const char *server, int *listener, struct reason *why)
{
    int made = is_path(server) ? listen_on_path(server) : listen_on_port(server);
    if (made < 0)
        return refuse(why, "rank 0 cannot listen at KITH_SERVER=%s: %m%s", server,
                      errno == EADDRINUSE ? ". Is there another rank 0, or another job?" : "");
    *listener = made;
    return true;
}

void standalone_stop_listening(const char *server, int listener)
{
    if (is_path(server))
        unlink(server);
    /* A forked child may hold the descriptor too. */
    shutdown(listener, SHUT_RDWR);
    close(listener);
}

bool standalone_send(int stream, enum standalone_type type, const void *payload, size_t bytes)
{
    struct standalone_header header = {type, (uint32_t)bytes};
    if (channel_send_all(stream, &header, sizeof header) &&
        channel_send_all(stream, payload, bytes))
        return true;
    /* Otherwise both ends would wait for each other. */
    shutdown(stream, SHUT_WR);
    return false;
}

/* Returns false if the other host has gone silent. */
static bool await_room(int stream, int patience, struct silence *silence)
{
    while (!clock_poll(&(struct pollfd){stream, POLLOUT, 0}, 1, clock_running() + SECOND))
        if (silence_has_lasted(stream, patience, silence))
            return false;
    return true;
}

/* With TCP_NOTSENT_LOWAT, there is room only once all that was written has left. */
static bool send_patiently(int stream, int patience, const char *data, size_t bytes)
{
    struct silence silence = {0};
    while (bytes > 0) {
        ssize_t sent = channel_send(stream, &(struct iovec){(void *)data, bytes}, 1, -1);
        if ((sent < 0 && errno != EAGAIN) || !await_room(stream, patience, &silence))
            return false;
        data += MAX(sent, 0);
        bytes -= (size_t)MAX(sent, 0);
    }
    return true;
}

void standalone_send_long(int stream, int patience, enum standalone_type type, const void *payload,
                          size_t bytes)
{
    struct standalone_header header = {type, (uint32_t)bytes};
    if (setsockopt(stream, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int)) != 0) {
        standalone_send(stream, type, payload, bytes);
        return;
    }
    limit_unacknowledged(stream, 0);
    fcntl(stream, F_SETFL, O_NONBLOCK);
    if (!send_patiently(stream, patience, (const char *)&header, sizeof header) ||
        !send_patiently(stream, patience, payload, bytes))
        shutdown(stream, SHUT_RDWR);
    fcntl(stream, F_SETFL, 0);
    limit_unacknowledged(stream, patience);
}
