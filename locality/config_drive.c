#include "locality/config_drive.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "locality/pci.h"
#include "locality/sysfs.h"

#define META_DATA "openstack/latest/meta_data.json"
#define SPACE " \t\r\n"

enum { MOST_BYTES = 4 << 20, MOST_DEPTH = 64 };

/* A place in JSON text. After a fault, every call takes nothing. */
struct reader {
    const char *at;
    int depth;
    bool failed;
    const char *flaw; /* if the fault is not one of syntax */
};

struct word {
    char text[PORT_TAGS_SIZE];
};

static bool take(struct reader *reader, char wanted)
{
    reader->at += strspn(reader->at, SPACE);
    if (reader->failed || *reader->at != wanted)
        return false;
    reader->at++;
    return true;
}

static void expect(struct reader *reader, char wanted)
{
    if (!take(reader, wanted))
        reader->failed = true;
}

static void reject(struct reader *reader, const char *flaw)
{
    if (!reader->failed)
        reader->flaw = flaw;
    reader->failed = true;
}

static bool take_word(struct reader *reader, const char *word)
{
    reader->at += strspn(reader->at, SPACE);
    if (reader->failed || strncmp(reader->at, word, strlen(word)) != 0)
        return false;
    reader->at += strlen(word);
    return true;
}

/* Gives the character that follows a backslash, in UTF-8. */
static void read_escape(struct reader *reader, char character[4])
{
    enum { DIGITS = 4, ONE_BYTE = 0x80, TWO_BYTES = 0x800, FOLLOWER = 0x80, LOW_BITS = 0x3f };
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *name = *reader->at ? strchr(names, *reader->at) : NULL;
    if (name) {
        character[0] = meanings[name - names];
        reader->at++;
        return;
    }
    reader->failed =
        *reader->at != 'u' || strspn(reader->at + 1, "0123456789abcdefABCDEF") < DIGITS;
    if (reader->failed)
        return;
    char digits[DIGITS + 1] = "";
    unsigned long code = strtoul(memcpy(digits, reader->at + 1, DIGITS), NULL, 16);
    reader->at += 1 + DIGITS;
    static const unsigned char leaders[] = {0, 0xc0, 0xe0};
    int followers = (code >= ONE_BYTE) + (code >= TWO_BYTES);
    for (int i = followers; i > 0; i--, code >>= 6)
        character[i] = (char)(FOLLOWER | (code & LOW_BITS));
    character[0] = (char)(leaders[followers] | code);
}

static void append(char *text, size_t size, const char *more)
{
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s", more);
}

/* Keeps as much of a string as fits. */
static struct word read_string(struct reader *reader)
{
    struct word word = {""};
    expect(reader, '"');
    while (!reader->failed && *reader->at && *reader->at != '"') {
        char character[4] = {*reader->at++};
        if (character[0] == '\\')
            read_escape(reader, character);
        append(word.text, sizeof word.text, character);
    }
    expect(reader, '"');
    return word;
}

/* Steps to item `index` of a list or an object that has been opened, or past its `end`. */
static bool next_item(struct reader *reader, int index, char end)
{
    if (take(reader, end))
        return false;
    if (index > 0)
        expect(reader, ',');
    return !reader->failed;
}

static struct word read_key(struct reader *reader)
{
    struct word key = read_string(reader);
    expect(reader, ':');
    return key;
}

/* Passes over any value, and gives its text if it is a string. */
static struct word read_value(struct reader *reader)
{
    reader->failed |= ++reader->depth > MOST_DEPTH;
    struct word word = {""};
    if (take(reader, '[')) {
        for (int i = 0; next_item(reader, i, ']'); i++)
            read_value(reader);
    } else if (take(reader, '{')) {
        for (int i = 0; next_item(reader, i, '}'); i++) {
            read_key(reader);
            read_value(reader);
        }
    } else if (*reader->at == '"') {
        word = read_string(reader);
    } else if (!take_word(reader, "true") && !take_word(reader, "false") &&
               !take_word(reader, "null")) {
        size_t length = strspn(reader->at, "0123456789+-.Ee");
        reader->failed |= length == 0;
        reader->at += length;
    }
    reader->depth--;
    return word;
}

/* False for null, which stands for an empty list. */
static bool open_list(struct reader *reader, const char *flaw)
{
    if (take(reader, '['))
        return true;
    if (!take_word(reader, "null"))
        reject(reader, flaw);
    return false;
}

/* Null stands for empty text. */
static struct word read_text(struct reader *reader, const char *flaw)
{
    if (take_word(reader, "null"))
        return (struct word){""};
    if (*reader->at != '"')
        reject(reader, flaw);
    return read_string(reader);
}

static void read_tags(struct reader *reader, char tags[PORT_TAGS_SIZE])
{
    if (!open_list(reader, "\"tags\" is not a list"))
        return;
    for (int i = 0; next_item(reader, i, ']'); i++) {
        append(tags, PORT_TAGS_SIZE, i ? "," : "");
        append(tags, PORT_TAGS_SIZE, read_text(reader, "a tag is not a string").text);
    }
    if (strlen(tags) == PORT_TAGS_SIZE - 1)
        reject(reader, "the tags of one device are too long");
}

/* A disk's address need not be a PCI address. */
static struct tagged_device read_device(struct reader *reader)
{
    struct tagged_device device = {.tags = ""};
    if (!take(reader, '{'))
        reject(reader, "a device is not an object");
    for (int i = 0; next_item(reader, i, '}'); i++) {
        struct word key = read_key(reader);
        if (strcmp(key.text, "tags") == 0)
            read_tags(reader, device.tags);
        else if (strcmp(key.text, "address") == 0)
            pci_address_parse(read_text(reader, "\"address\" is not a string").text, device.pci);
        else if (strcmp(key.text, "mac") == 0)
            append(device.mac, sizeof device.mac,
                   read_text(reader, "\"mac\" is not a string").text);
        else
            read_value(reader);
    }
    return device;
}

static void read_devices(struct reader *reader, struct config_drive *drive)
{
    if (!open_list(reader, "\"devices\" is not a list"))
        return;
    for (int i = 0; next_item(reader, i, ']'); i++) {
        struct tagged_device device = read_device(reader);
        if (!*device.tags)
            continue;
        struct tagged_device *more = reallocarray(drive->devices, drive->count + 1, sizeof *more);
        if (!more) {
            reject(reader, "there is no more memory");
            return;
        }
        drive->devices = more;
        more[drive->count++] = device;
    }
}

static bool parse(const char *text, size_t bytes, struct config_drive *drive, struct reason *why)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct reader reader = {.at = text, .flaw = "it is not valid JSON in UTF-8"};
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        reader.at += strlen(byte_order_mark);
    struct config_drive found = {0};
    if (!take(&reader, '{'))
        reject(&reader, "it is not a JSON object in UTF-8");
    for (int i = 0; next_item(&reader, i, '}'); i++) {
        if (strcmp(read_key(&reader).text, "devices") == 0)
            read_devices(&reader, &found);
        else
            read_value(&reader);
    }
    if (reader.failed || reader.at + strspn(reader.at, SPACE) != text + bytes) {
        free(found.devices);
        return refuse(why, "%s at byte %td", reader.flaw, reader.at - text);
    }
    *drive = found;
    return true;
}

static bool read_file(int fd, struct config_drive *drive, struct reason *why)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MOST_BYTES)
        return refuse(why, "it is not a file of at most %d MiB", MOST_BYTES >> 20);
    char *text = calloc(1, (size_t)status.st_size + 1);
    ssize_t bytes = text ? read(fd, text, (size_t)status.st_size) : -1;
    bool done = bytes >= 0 ? parse(text, (size_t)bytes, drive, why) : refuse(why, "%m");
    free(text);
    return done;
}

static bool read_folder(const char *folder, struct config_drive *drive, struct reason *why)
{
    struct reason cause;
    int fd = open(sysfs_path("%s/" META_DATA, folder).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool done = fd >= 0 ? read_file(fd, drive, &cause) : refuse(&cause, "%m");
    if (fd >= 0)
        close(fd);
    return done || refuse(why, "cannot use %.110s/" META_DATA ": %.80s", folder, cause.text);
}

/* Only the label tells a drive that this user may not enter from, say, the EFI partition. */
static bool is_config_drive(const char *root, const struct mntent *mount)
{
    static const char *const labels[] = {"config-2", "CONFIG-2"};
    struct sysfs_text folder = sysfs_path("%s/dev/disk/by-label", root);
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        if (strcmp(sysfs_link_name(folder.text, labels[i]).text, basename(mount->mnt_fsname)) == 0)
            return true;
    folder = sysfs_path("%s%s", root, mount->mnt_dir);
    return sysfs_has(folder.text, META_DATA) ||
           (errno != ENOENT && sysfs_has(folder.text, "openstack"));
}

/* Nova formats the drive in one of two ways. Other mounts are not touched, as one may hang. Gives
 * empty text if there is none. */
static struct sysfs_text search_mounts(const char *root)
{
    struct sysfs_text folder = {""};
    FILE *mounts = setmntent(sysfs_path("%s/proc/self/mounts", root).text, "re");
    if (!mounts)
        return folder;
    struct mntent mount;
    for (char room[2 * PATH_MAX]; !*folder.text && getmntent_r(mounts, &mount, room, sizeof room);)
        if ((strcmp(mount.mnt_type, "iso9660") == 0 || strcmp(mount.mnt_type, "vfat") == 0) &&
            is_config_drive(root, &mount))
            folder = sysfs_path("%s%s", root, mount.mnt_dir);
    endmntent(mounts);
    return folder;
}

bool config_drive_read(const char *root, const char *folder, struct config_drive *drive,
                       struct reason *why)
{
    *drive = (struct config_drive){0};
    struct sysfs_text place = *folder ? sysfs_path("%s", folder) : search_mounts(root);
    struct reason cause;
    return (!*folder && !*place.text) || read_folder(place.text, drive, &cause) ||
           refuse(why, "%s: %.230s", *folder ? "KITH_CONFIG_DRIVE" : "config drive", cause.text);
}

bool config_drive_check(const char *folder, struct reason *why)
{
    struct config_drive drive = {0};
    bool good = !*folder || config_drive_read("", folder, &drive, why);
    free(drive.devices);
    return good;
}

const char *config_drive_tags(const struct config_drive *drive, const char *mac, const char *pci)
{
    for (size_t i = 0; *mac && i < drive->count; i++)
        if (strcasecmp(drive->devices[i].mac, mac) == 0)
            return drive->devices[i].tags;
    for (size_t i = 0; *pci && i < drive->count; i++)
        if (strcmp(drive->devices[i].pci, pci) == 0)
            return drive->devices[i].tags;
    return "";
}
