#include "locality/pci.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "locality/stdio_guard.h"
#include "locality/sysfs.h"
#include "locality/topology.h"

enum { MOST_BRIDGES = 32 }; /* so that one of hwloc's levels outweighs any climb through them */

/* A guest sees no parent, so there a virtual function is known by its model alone. The numbers are
 * those of the PCI ID Repository. */
static const struct {
    unsigned vendor;
    const char *devices;
} virtual_models[] = {
    {0x15b3, "1002 1004 1012 1014 1016 1018 101a 101c 101e a2d3"},      /* Mellanox */
    {0x14e4, "1609 16c1 16cb 16d3 16dc 16e1 16e5 1806 1807 1808 1809"}, /* Broadcom */
    {0x8086, "10ca 10ed 1515 1520 154c 1565 1571 15a8 15c5 1889 37cd"}, /* Intel */
    {0x1077, "1664 8090"},                                              /* QLogic FastLinQ */
    {0x19e5, "375e 375f 379e 379f a22e a22f"},                          /* Huawei */
    {0x1dd8, "1003"},                                                   /* Pensando */
};

/* Takes a hexadecimal field and the character that ends it. */
static bool take_field(const char **text, char end, unsigned long most, unsigned long *value)
{
    char *rest;
    *value = strtoul(*text, &rest, 16);
    if (!isxdigit((unsigned char)**text) || *rest != end || *value > most)
        return false;
    *text = rest + 1;
    return true;
}

bool pci_address_parse(const char *text, char address[PORT_PCI_SIZE])
{
    enum { MOST_BUS = 0xff, MOST_SLOT = 0x1f, MOST_FUNCTION = 7 };
    unsigned long domain = 0, bus, slot, function;
    bool has_domain = strchr(text, ':') != strrchr(text, ':');
    if ((has_domain && !take_field(&text, ':', UINT32_MAX, &domain)) ||
        !take_field(&text, ':', MOST_BUS, &bus) || !take_field(&text, '.', MOST_SLOT, &slot) ||
        !take_field(&text, '\0', MOST_FUNCTION, &function))
        return false;
    snprintf(address, PORT_PCI_SIZE, "%04lx:%02lx:%02lx.%lx", domain, bus, slot, function);
    return true;
}

static bool is_virtual_model(const char *function)
{
    enum { CHELSIO = 0x1425, CHELSIO_FUNCTION = 0xf00, CHELSIO_VIRTUAL = 0x800 };
    unsigned long vendor = strtoul(sysfs_read("%s/vendor", function).text, NULL, 16);
    unsigned long device = strtoul(sysfs_read("%s/device", function).text, NULL, 16);
    if (vendor == CHELSIO)
        return (device & CHELSIO_FUNCTION) == CHELSIO_VIRTUAL;
    for (size_t i = 0; i < sizeof virtual_models / sizeof *virtual_models; i++)
        if (virtual_models[i].vendor == vendor)
            return strstr(virtual_models[i].devices, sysfs_path("%04lx", device).text);
    return false;
}

/* A virtio device or a subfunction is a folder inside its function's. */
void pci_identify(const char *device, struct port *port)
{
    char path[PATH_MAX];
    if (!realpath(device, path))
        return;
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        if (!pci_address_parse(slash + 1, port->pci))
            continue;
        port->is_virtual = pci_address_parse(sysfs_link_name(path, "physfn").text, port->parent) ||
                           is_virtual_model(path);
        return;
    }
}

static struct sysfs_text function_folder(const char *root, const char *address)
{
    struct sysfs_text folder;
    if (!realpath(sysfs_path("%s/sys/bus/pci/devices/%s", root, address).text, folder.text))
        folder.text[0] = '\0';
    return folder;
}

/* How many steps lead up from one function to a bridge that is also above the other. */
static int climb(const char *from, const char *to)
{
    size_t same = 0;
    while (from[same] && from[same] == to[same])
        same++;
    int steps = from[same] != '\0';
    for (const char *rest = from + same; *rest; rest++)
        steps += *rest == '/';
    return steps < MOST_BRIDGES ? steps : MOST_BRIDGES - 1;
}

static struct sysfs_text own_cpus(const char *root)
{
    struct sysfs_text line, cpus = {""};
    FILE *status = STDIO_GUARDED(fopen(sysfs_path("%s/proc/thread-self/status", root).text, "re"));
    if (!status)
        return cpus;
    while (fgets(line.text, sizeof line.text, status))
        if (sscanf(line.text, "Cpus_allowed_list: %s", cpus.text) == 1)
            break;
    fclose(status);
    return cpus;
}

static struct sysfs_text local_cpus(const char *root, const char *address)
{
    return sysfs_read("%s/sys/bus/pci/devices/%s/local_cpulist", root, address);
}

int pci_distance(const char *root, const char *address, const char *near)
{
    if (!*near)
        return topology_distance(own_cpus(root).text, local_cpus(root, address).text);
    return topology_distance(local_cpus(root, near).text, local_cpus(root, address).text) *
               MOST_BRIDGES +
           climb(function_folder(root, near).text, function_folder(root, address).text);
}
