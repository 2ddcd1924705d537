/* What pmi.c needs from each kind of launcher. */
#ifndef KITH_PMI_BACKEND_H
#define KITH_PMI_BACKEND_H

#include "pmi/channel.h"
#include "pmi/pmi.h"

enum joining {
    JOINING_DONE,
    JOINING_FAILED,
    JOINING_TAKEN, /* the rank is another process, whose variables this one inherited */
};

struct pmi_backend {
    /* The variables that say how to reach this launcher; NULL ends the list. */
    const char *contacts[3];

    /* Opens the channel, whose closing means that the launcher is gone. -1 stands for none. */
    bool (*connect)(int *channel, struct reason *why);
    enum joining (*join)(const char *shm_group, struct pmi_job *job, struct reason *why);
    bool (*share_secret)(struct pmi_job *job, struct reason *why);
    bool (*exchange)(const void *mine, size_t bytes, void *all, struct reason *why);

    /* Waits in the last barrier. */
    bool (*leave)(struct reason *why);
    bool (*leave_is_timed)(void); /* optional */
    void (*finish)(void);

    /* Asks for the job's end, at any time after `connect`. True if the channel will now close. */
    bool (*abort)(int code);

    /* Says that the process is exiting without `finish`. True if an answer will come. Optional. */
    bool (*announce_exit)(void);

    /* Called from another thread when the channel has closed, before the exit. Optional. */
    void (*explain_end)(void);

    /* Called from that thread when the channel has input. False if it is for another. Optional. */
    bool (*take_question)(void);
};

extern const struct pmi_backend pmi_mpiexec, pmi_version1, pmi_pmix, pmi_standalone, pmi_singleton;

bool pmi_standalone_wanted(void);
int pmi_standalone_size(void);
int64_t pmi_start_timeout(void);

/* Refuses a description that shows several ranks, but has no server. */
bool pmi_standalone_check_unwanted(struct reason *why);

/* Whether this process holds the door of a job of several ranks, whatever its variables say. */
bool pmi_mpiexec_left_door(void);

/* Whether this process is a rank of Kith's mpiexec, and so may ask it for services. */
bool pmi_mpiexec_joined(void);
bool pmi_mpiexec_ask(enum frame_type type, const char *words, size_t bytes, struct answer *answer,
                     struct reason *why);

/* For announce_exit: what the program gave to exit(). */
int pmi_exit_status(void);

/* The whole number, from 0 up, that `text` holds; otherwise, and for NULL, -1. */
int pmi_number(const char *text);

#endif
