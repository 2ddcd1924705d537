/* The RDMA ports of this machine, as sysfs shows them, and the order in which to try them.
 *
 * Nothing here opens a device or loads rdma-core. A port that is listed as usable may still fail to
 * open, or not reach a given peer; the caller then goes on to the next. */
#ifndef KITH_PORTS_H
#define KITH_PORTS_H

#include <stdint.h>

#include "locality/reason.h"

enum {
    PORT_NAME_SIZE = 64,
    PORT_PCI_SIZE = 20,
    PORT_GID_TEXT_SIZE = 46,
    PORT_MOST_KEYS = 16,
    PORT_TAGS_SIZE = 128,
    PORT_KEY_FULL_MEMBER = 0x8000,
};

enum port_kind {
    PORT_INFINIBAND,
    PORT_ROCE,
    PORT_IWARP,  /* needs rdma_cm, at `address` */
    PORT_FOREIGN /* Omni-Path, QLogic, EFA or Slingshot: for libfabric, never for verbs */
};

enum port_gid_kind { PORT_GID_INFINIBAND, PORT_GID_ROCE_V1, PORT_GID_ROCE_V2 };

/* What a peer must know of a port to pair its own with it. Fixed-width, because ranks exchange it.
 */
struct port_address {
    uint8_t gid[16]; /* for iWARP, the interface's IP address in a GID's form */
    uint16_t lid;    /* 0 on Ethernet */
    uint8_t kind;    /* enum port_kind */
    uint8_t gid_kind;
    uint32_t megabits;                    /* per second */
    uint16_t keys[PORT_MOST_KEYS];        /* partition keys, in table order; 0 ends them */
    uint16_t key_indexes[PORT_MOST_KEYS]; /* where each sits in the port's own table */
};

struct port {
    char device[PORT_NAME_SIZE]; /* as ibv_get_device_name gives it */
    int number;                  /* from 1 */
    struct port_address address;
    int gid_index;
    char interface[PORT_NAME_SIZE]; /* the network interface behind the GID; may be empty */
    char pci[PORT_PCI_SIZE];        /* "0000:3b:00.2"; for Soft-RoCE, its interface's; or empty */
    char parent[PORT_PCI_SIZE];     /* of a virtual function; empty in a guest, which sees none */
    bool is_virtual;                /* an SR-IOV virtual function */
    bool is_software;               /* Soft-RoCE or soft-iWARP */
    const char *provider;           /* for PORT_FOREIGN, libfabric's, with commas: "opx,psm2" */
    char tags[PORT_TAGS_SIZE];      /* from the config drive, with commas */
    int distance;                   /* 0 is nearest; comparable only within one list */
    bool usable;
    struct reason why, remedy; /* if it is not */
};

/* The settings that override each choice. Text may be NULL or empty, which leaves it to Kith. */
struct port_wishes {
    const char *root;         /* prefixed to every path: "" for this machine */
    const char *devices;      /* KITH_RDMA_DEVICES: only these, in this order */
    const char *gid;          /* KITH_RDMA_GID: an index, an address or a subnet */
    const char *key;          /* KITH_RDMA_PKEY */
    const char *tag;          /* KITH_RDMA_TAG */
    const char *config_drive; /* KITH_CONFIG_DRIVE */
    const char *near;         /* a PCI address to be near to, in place of this thread's CPUs */
    int local_rank;           /* among the ranks of this kernel; equal ports are dealt out by it */
};

/* The usable ports come first, the best of them first. */
struct ports {
    struct port *all;
    int count, usable_count;
};

/* Whether there is any port of either sort. Cheap enough for start-up: without adapters, it is two
 * failed system calls. */
struct ports_glance {
    bool for_verbs, for_libfabric;
};
struct ports_glance ports_glance(const char *root);

/* Refuses only a malformed wish, or a config drive that was named and cannot be read. */
bool ports_find(const struct port_wishes *wishes, struct ports *ports, struct reason *why);
void ports_free(struct ports *ports);

/* Refuses a config drive that ports_find would, without reading any port. */
bool ports_check_tags(const struct port_wishes *wishes, struct reason *why);

/* A way between two ranks, as indexes into their lists. */
struct port_pair {
    int mine, theirs;
    int key_index; /* in this side's table, of the partition that both ports are in */
};

/* Gives the pairs that may reach each other, likeliest first, and returns how many, at most `most`.
 * The peer gets the same pairs in the same order if exactly one side says that it `leads`. With no
 * pair, `why` says what stands between them, such as having no partition in common. */
int ports_pair(const struct port_address *mine, int my_count, const struct port_address *theirs,
               int their_count, bool leads, struct port_pair *pairs, int most, struct reason *why);

/* "InfiniBand", "RoCE v2", "Slingshot" and so on. */
const char *port_kind_name(const struct port *port);

bool port_has_gid(const struct port *port);
void port_gid_text(const struct port_address *address, char text[PORT_GID_TEXT_SIZE]);

/* "mlx5_2:1, GID 3 ::ffff:10.0.0.7 (RoCE v2), a virtual function of 0000:3b:00.0" */
void port_describe(const struct port *port, struct reason *text);

#endif
