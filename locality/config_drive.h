/* The tags that OpenStack gives to a guest's network devices, from openstack/latest/meta_data.json
 * on its config drive. The metadata service is never asked. */
#ifndef KITH_CONFIG_DRIVE_H
#define KITH_CONFIG_DRIVE_H

#include "locality/ports.h"

struct tagged_device {
    char pci[PORT_PCI_SIZE], mac[PORT_NAME_SIZE];
    char tags[PORT_TAGS_SIZE]; /* with commas, which Nova allows in no tag */
};

/* The caller frees `devices`. */
struct config_drive {
    struct tagged_device *devices;
    size_t count;
};

/* With an empty `folder` it looks among the mounts under `root`, where finding no drive is no
 * fault. A refusal names the file. */
bool config_drive_read(const char *root, const char *folder, struct config_drive *drive,
                       struct reason *why);

/* Whether a folder that a setting names is a config drive. An empty name passes. */
bool config_drive_check(const char *folder, struct reason *why);

/* The MAC address decides where it can, since a guest may number its buses otherwise. */
const char *config_drive_tags(const struct config_drive *drive, const char *mac, const char *pci);

#endif
