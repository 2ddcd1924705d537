#include "locality/ports.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "locality/config_drive.h"
#include "locality/pci.h"
#include "locality/port_read.h"
#include "locality/sysfs.h"

/* Where some port bears it, the others are left alone. */
#define DEFAULT_TAG "mpi"

static const char *const classes[] = {"infiniband", "cxi"};
enum { CLASSES = sizeof classes / sizeof *classes };

/* What orders the ports, the weightiest first; less is better. Ports that differ only from SIBLING
 * on are equals. */
enum { UNUSABLE, NAMED, SOFTWARE, LINK_LOCAL, SLOWNESS, DISTANCE, KIND, SIBLING, FOUND, CRITERIA };

struct ranked {
    int64_t marks[CRITERIA];
    struct port port;
};

struct ranking {
    struct ranked *all;
    int count;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static glob_t list_devices(const char *root, int which)
{
    return sysfs_list(sysfs_path("%s/sys/class/%s", root, classes[which]).text, "*");
}

struct ports_glance ports_glance(const char *root)
{
    struct ports_glance glance = {0};
    for (int which = 0; which < CLASSES; which++) {
        glob_t devices = list_devices(or_empty(root), which);
        for (size_t i = 0; i < devices.gl_pathc; i++)
            *(port_providers(devices.gl_pathv[i]) ? &glance.for_libfabric : &glance.for_verbs) =
                true;
        globfree(&devices);
    }
    return glance;
}

/* Slingshot's devices have one port, and no folder for it. */
static bool add_device(const char *root, const char *device, const struct parsed_wishes *wishes,
                       struct ranking *ranking)
{
    for (int number = 1; number == 1 || sysfs_has(device, sysfs_path("ports/%d", number).text);
         number++) {
        struct ranked *more = reallocarray(ranking->all, (size_t)ranking->count + 1, sizeof *more);
        if (!more)
            return false;
        ranking->all = more;
        more[ranking->count] = (struct ranked){.marks[FOUND] = ranking->count};
        port_read(root, device, number, wishes, &more[ranking->count++].port);
    }
    return true;
}

static bool add_devices(const char *root, const struct parsed_wishes *wishes,
                        struct ranking *ranking)
{
    bool added = true;
    for (int which = 0; which < CLASSES; which++) {
        glob_t devices = list_devices(root, which);
        for (size_t i = 0; added && i < devices.gl_pathc; i++)
            added = add_device(root, devices.gl_pathv[i], wishes, ranking);
        globfree(&devices);
    }
    return added;
}

static int place_in_list(const char *list, const struct port *port)
{
    struct sysfs_text with_number = sysfs_path("%s:%d", port->device, port->number);
    const char *short_pci =
        strncmp(port->pci, "0000:", strlen("0000:")) == 0 ? port->pci + strlen("0000:") : port->pci;
    const char *names[] = {with_number.text, port->device, port->interface, port->pci, short_pci};
    int place = -1;
    for (size_t i = 0; place < 0 && i < sizeof names / sizeof *names; i++)
        place = port_wishes_place(list, names[i]);
    return place;
}

static void keep_named(const char *list, struct ranking *ranking)
{
    for (struct ranked *each = ranking->all; each < ranking->all + ranking->count; each++) {
        each->marks[NAMED] = place_in_list(list, &each->port);
        if (each->marks[NAMED] < 0)
            port_rule_out(&each->port, "KITH_RDMA_DEVICES does not name it",
                          "add it to KITH_RDMA_DEVICES, or unset that");
    }
}

static void keep_tagged(const struct port_wishes *wishes, const struct config_drive *drive,
                        struct ranking *ranking)
{
    const char *tag = or_empty(wishes->tag);
    for (struct ranked *each = ranking->all; each < ranking->all + ranking->count; each++) {
        struct port *port = &each->port;
        struct sysfs_text mac =
            sysfs_read("%s/sys/class/net/%s/address", or_empty(wishes->root), port->interface);
        snprintf(port->tags, sizeof port->tags, "%s",
                 config_drive_tags(drive, mac.text, port->pci));
        if (!*tag && !*or_empty(wishes->devices) && port->usable &&
            port_wishes_place(port->tags, DEFAULT_TAG) >= 0)
            tag = DEFAULT_TAG;
    }
    for (int i = 0; *tag && i < ranking->count; i++)
        if (port_wishes_place(ranking->all[i].port.tags, tag) < 0)
            port_rule_out(&ranking->all[i].port,
                          sysfs_path("no config drive gives it the tag '%.60s'", tag).text,
                          drive->count ? "tag its port when the server is created, or change "
                                         "KITH_RDMA_TAG"
                                       : "mount the config drive, or name its folder in "
                                         "KITH_CONFIG_DRIVE");
}

static const char *adapter_of(const struct port *port)
{
    return *port->parent ? port->parent : port->pci;
}

/* Functions of one adapter share its wire, so the first of each adapter come before any second. */
static int count_elder_siblings(const struct ranking *ranking, int index)
{
    int count = 0;
    for (int i = 0; i < index; i++)
        count += ranking->all[i].port.usable && strcmp(adapter_of(&ranking->all[i].port),
                                                       adapter_of(&ranking->all[index].port)) == 0;
    return count;
}

static void give_marks(const char *root, const char *near, struct ranking *ranking)
{
    for (int i = 0; i < ranking->count; i++) {
        struct port *port = &ranking->all[i].port;
        int64_t *marks = ranking->all[i].marks;
        marks[UNUSABLE] = !port->usable;
        if (!port->usable)
            continue;
        /* A lone port is spared the loading of the topology. */
        port->distance = ranking->count > 1 ? pci_distance(root, port->pci, near) : 0;
        marks[SOFTWARE] = port->is_software;
        marks[LINK_LOCAL] = port->address.kind == PORT_ROCE && gid_is_link_local(port->address.gid);
        marks[SLOWNESS] = -(int64_t)port->address.megabits;
        marks[DISTANCE] = port->distance;
        marks[KIND] = port->address.kind;
        marks[SIBLING] = count_elder_siblings(ranking, i);
    }
}

static int compare_first(int criteria, const struct ranked *a, const struct ranked *b)
{
    for (int i = 0; i < criteria; i++)
        if (a->marks[i] != b->marks[i])
            return a->marks[i] < b->marks[i] ? -1 : 1;
    return 0;
}

static int by_marks(const void *a, const void *b)
{
    return compare_first(CRITERIA, a, b);
}

/* Which of `equals` ports a rank starts with. The sum of its digits deals them out evenly even to
 * every second or fourth rank, which is what one socket gets where ranks go round the sockets. */
static int turn_of(int local_rank, int equals)
{
    int sum = 0;
    for (; equals > 1 && local_rank > 0; local_rank /= equals)
        sum += local_rank % equals;
    return sum % equals;
}

static void deal_out(const struct ranking *ranking, int local_rank, struct ports *ports)
{
    for (int first = 0, end; first < ranking->count; first = end) {
        const struct ranked *equals = &ranking->all[first];
        for (end = first + 1; end < ranking->count; end++)
            if (compare_first(SIBLING, equals, &ranking->all[end]) != 0)
                break;
        int count = end - first, turn = equals->port.usable ? turn_of(local_rank, count) : 0;
        for (int i = 0; i < count; i++)
            ports->all[ports->count++] = equals[(turn + i) % count].port;
        ports->usable_count += equals->port.usable ? count : 0;
    }
}

/* One that was not asked for matters only where its tags could choose a port. */
static bool needs_config_drive(const struct port_wishes *wishes)
{
    struct ports_glance glance = ports_glance(wishes->root);
    return *or_empty(wishes->config_drive) ||
           ((glance.for_verbs || glance.for_libfabric) &&
            (*or_empty(wishes->tag) || !*or_empty(wishes->devices)));
}

static bool read_config_drive(const struct port_wishes *wishes, struct config_drive *drive,
                              struct reason *why)
{
    return config_drive_read(or_empty(wishes->root), or_empty(wishes->config_drive), drive, why) ||
           !needs_config_drive(wishes);
}

bool ports_check_tags(const struct port_wishes *wishes, struct reason *why)
{
    struct config_drive drive;
    bool good = read_config_drive(wishes, &drive, why);
    free(drive.devices);
    return good;
}

bool ports_find(const struct port_wishes *wishes, struct ports *ports, struct reason *why)
{
    const char *root = or_empty(wishes->root);
    char near[PORT_PCI_SIZE] = "";
    struct parsed_wishes parsed;
    struct config_drive drive;
    if (*or_empty(wishes->near) && !pci_address_parse(wishes->near, near))
        return refuse(why, "'%.60s' is not a PCI address", wishes->near);
    if (!port_wishes_parse(wishes, &parsed, why) || !read_config_drive(wishes, &drive, why))
        return false;

    struct ranking ranking = {0};
    struct ports found = {0};
    if (add_devices(root, &parsed, &ranking))
        found.all = calloc((size_t)ranking.count + 1, sizeof *found.all);
    if (found.all && ranking.count) {
        if (*or_empty(wishes->devices))
            keep_named(wishes->devices, &ranking);
        keep_tagged(wishes, &drive, &ranking);
        give_marks(root, near, &ranking);
        qsort(ranking.all, (size_t)ranking.count, sizeof *ranking.all, by_marks);
        deal_out(&ranking, wishes->local_rank, &found);
    }
    free(ranking.all);
    free(drive.devices);
    if (!found.all)
        return refuse(why, "no memory for the list of RDMA ports");
    *ports = found;
    return true;
}

void ports_free(struct ports *ports)
{
    free(ports->all);
    *ports = (struct ports){0};
}

void port_gid_text(const struct port_address *address, char text[PORT_GID_TEXT_SIZE])
{
    inet_ntop(AF_INET6, address->gid, text, PORT_GID_TEXT_SIZE);
}

const char *port_kind_name(const struct port *port)
{
    static const char *const roce[] = {[PORT_GID_INFINIBAND] = "RoCE",
                                       [PORT_GID_ROCE_V1] = "RoCE v1",
                                       [PORT_GID_ROCE_V2] = "RoCE v2"};
    static const struct {
        const char *provider, *name;
    } fabrics[] = {{"psm2", "Omni-Path"}, {"psm", "QLogic"}, {"efa", "EFA"}, {"cxi", "Slingshot"}};
    for (size_t i = 0; port->provider && i < sizeof fabrics / sizeof *fabrics; i++)
        if (port_wishes_place(port->provider, fabrics[i].provider) >= 0)
            return fabrics[i].name;
    if (port->address.kind == PORT_ROCE)
        return roce[port->address.gid_kind];
    return port->address.kind == PORT_IWARP ? "iWARP" : "InfiniBand";
}

bool port_has_gid(const struct port *port)
{
    static const uint8_t none[GID_BYTES];
    return memcmp(port->address.gid, none, GID_BYTES) != 0;
}

void port_describe(const struct port *port, struct reason *text)
{
    char gid[PORT_GID_TEXT_SIZE];
    port_gid_text(&port->address, gid);
    struct sysfs_text address = {""};
    if (port_has_gid(port))
        address = sysfs_path(", GID %d %s", port->gid_index, gid);
    reason_write(text, "%s:%d%.70s (%s%s), %s%s%s", port->device, port->number, address.text,
                 port_kind_name(port), port->is_software ? " in software" : "",
                 port->is_virtual ? "a virtual function" : "not a virtual function",
                 *port->parent ? " of " : "", port->parent);
}
