#include "locality/handover.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "locality/clock.h"

#define CALLER_CLAIM "meeting, caller"
#define HOST_CLAIM "meeting, host"

enum { MOST_CALLERS = 128, SHORTAGE_PAUSE_US = 1000 };

struct answer {
    struct nonce nonce;
    struct proof proof;
};

/* A proof, with room for one descriptor. */
struct parcel {
    struct proof proof;
    struct iovec part;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* Callers that have been challenged, oldest first. */
struct lobby {
    struct caller {
        int socket;
        struct nonce challenge;
    } callers[MOST_CALLERS];
    int count;
};

static struct proof prove(const struct secret *secret, const char *claim,
                          const struct nonce *callers, const struct nonce *hosts)
{
    return proof_answer(secret, claim, strlen(claim), callers, hosts);
}

static void parcel_prepare(struct parcel *parcel)
{
    *parcel = (struct parcel){.part = {&parcel->proof, sizeof parcel->proof},
                              .message = {.msg_iov = &parcel->part,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = CMSG_LEN(sizeof(int))}};
}

static enum handover_result failure(ssize_t got)
{
    bool hung_up = got == 0 || (got < 0 && (errno == ECONNRESET || errno == EPIPE));
    return hung_up ? HANDOVER_DROPPED : HANDOVER_STRANGER;
}

static void await_host(int socket)
{
    struct ucred host;
    bool trusted = !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &host, &(socklen_t){sizeof host}) &&
                   (host.uid == 0 || host.uid == geteuid());
    int64_t patience = HANDOVER_PATIENCE_SECONDS * (int64_t)SECOND;
    clock_poll(&(struct pollfd){socket, POLLIN, 0}, 1,
               trusted ? CLOCK_NEVER : clock_running() + patience);
}

static enum handover_result receive_parcel(int socket, const struct proof *expected, int *arena)
{
    struct parcel parcel;
    parcel_prepare(&parcel);
    await_host(socket);
    ssize_t got = recvmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* Even an empty packet can bring a descriptor. */
    const struct cmsghdr *control = got < 0 ? NULL : CMSG_FIRSTHDR(&parcel.message);
    if (!control)
        return failure(got);
    if (control->cmsg_type != SCM_RIGHTS || control->cmsg_len != CMSG_LEN(sizeof(int)))
        return HANDOVER_STRANGER;
    int fd;
    memcpy(&fd, CMSG_DATA(control), sizeof fd);
    if (got != sizeof parcel.proof || !proof_equal(&parcel.proof, expected)) {
        close(fd);
        return HANDOVER_STRANGER;
    }
    *arena = fd;
    return HANDOVER_DONE;
}

enum handover_result handover_receive(int socket, const struct secret *secret, int *arena)
{
    struct nonce challenge;
    await_host(socket);
    ssize_t got = recv(socket, &challenge, sizeof challenge, MSG_DONTWAIT | MSG_TRUNC);
    if (got != sizeof challenge)
        return failure(got);

    struct answer answer;
    proof_random(&answer.nonce, sizeof answer.nonce);
    answer.proof = prove(secret, CALLER_CLAIM, &answer.nonce, &challenge);
    if (TEMP_FAILURE_RETRY(send(socket, &answer, sizeof answer, MSG_NOSIGNAL)) < 0)
        return failure(-1);

    struct proof expected = prove(secret, HOST_CLAIM, &answer.nonce, &challenge);
    return receive_parcel(socket, &expected, arena);
}

static void hear(const struct handover_host *host, const struct caller *caller)
{
    struct answer answer;
    if (recv(caller->socket, &answer, sizeof answer, MSG_TRUNC) != sizeof answer)
        return;
    struct proof expected = prove(&host->secret, CALLER_CLAIM, &answer.nonce, &caller->challenge);
    if (!proof_equal(&answer.proof, &expected))
        return;

    struct parcel parcel;
    parcel_prepare(&parcel);
    parcel.proof = prove(&host->secret, HOST_CLAIM, &answer.nonce, &caller->challenge);
    struct cmsghdr *control = (struct cmsghdr *)parcel.control;
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof host->arena);
    memcpy(CMSG_DATA(control), &host->arena, sizeof host->arena);
    sendmsg(caller->socket, &parcel.message, MSG_NOSIGNAL);
}

static void dismiss(struct lobby *lobby, int index)
{
    struct caller *caller = &lobby->callers[index];
    close(caller->socket);
    memmove(caller, caller + 1, (size_t)(--lobby->count - index) * sizeof *caller);
}

/* When room runs out the caller that has been silent longest goes. A real one calls again. */
static void admit(struct lobby *lobby, int listener)
{
    struct caller caller = {.socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (caller.socket < 0) {
        usleep(SHORTAGE_PAUSE_US);
        if (lobby->count > 0)
            dismiss(lobby, 0);
        return;
    }
    if (lobby->count == MOST_CALLERS)
        dismiss(lobby, 0);
    proof_random(&caller.challenge, sizeof caller.challenge);
    if (send(caller.socket, &caller.challenge, sizeof caller.challenge, MSG_NOSIGNAL) < 0)
        close(caller.socket);
    else
        lobby->callers[lobby->count++] = caller;
}

/* Returns false once told to stop. */
static bool serve_once(const struct handover_host *host, struct lobby *lobby)
{
    struct pollfd watched[1 + HANDOVER_MOST_LISTENERS + MOST_CALLERS] = {{host->stop, POLLIN, 0}};
    struct pollfd *listeners = watched + 1, *callers = listeners + host->listener_count;
    for (int i = 0; i < host->listener_count; i++)
        listeners[i] = (struct pollfd){host->listeners[i], POLLIN, 0};
    for (int i = 0; i < lobby->count; i++)
        callers[i] = (struct pollfd){lobby->callers[i].socket, POLLIN, 0};
    poll(watched, (nfds_t)(callers + lobby->count - watched), -1);

    for (int i = lobby->count - 1; i >= 0; i--) {
        if (callers[i].revents) {
            hear(host, &lobby->callers[i]);
            dismiss(lobby, i);
        }
    }
    for (int i = 0; i < host->listener_count; i++)
        if (listeners[i].revents)
            admit(lobby, host->listeners[i]);
    return !watched[0].revents;
}

void handover_serve(const struct handover_host *host)
{
    struct lobby lobby = {0};
    while (serve_once(host, &lobby))
        continue;
    while (lobby.count > 0)
        dismiss(&lobby, lobby.count - 1);
}
