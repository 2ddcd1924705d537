#include "ivshmem/region.h"

#include <inttypes.h>
#include <string.h>

#include "ivshmem/dax.h"
#include "ivshmem/seats.h"
#include "locality/proof.h"

#define OWN_MARK (REGION_MAGIC | (uint64_t)REGION_VERSION << REGION_VERSION_SHIFT)

#define fail(fault, why, ...) (reason_write(why, __VA_ARGS__), (fault))

static struct region_header *header_of(const struct vm_region *region)
{
    return (struct region_header *)region->base;
}

bool region_back(const struct vm_region *region, uint64_t offset, uint64_t bytes,
                 struct reason *why)
{
    uint64_t start = (uint64_t)(region->base - region->mapping.base);
    return mapping_back(&region->mapping, start + offset, bytes, why);
}

/* The layout follows from the size alone. */
static bool lay_out(struct vm_region *region, uint64_t bytes, struct reason *why)
{
    uint64_t seats = bytes / REGION_BYTES_PER_SEAT;
    region->bytes = bytes;
    region->seat_count = seats < REGION_MOST_SEATS ? (uint32_t)seats : REGION_MOST_SEATS;
    region->unit_count = (uint32_t)(bytes / REGION_UNIT);
    region->seats = (struct seat *)(region->base + REGION_PAGE);
    region->owners = (_Atomic uint64_t *)(region->seats + region->seat_count);
    char *end = (char *)(region->owners + region->unit_count);
    region->first_unit = span_end(span_of(0, (uint64_t)(end - region->base)));
    return region_back(region, 0, (uint64_t)region->first_unit * REGION_UNIT, why);
}

static uint64_t check_of(uint64_t bytes, uint64_t id)
{
    const uint64_t odd_mixer = 0x9e3779b97f4a7c15;
    return (bytes * odd_mixer ^ id) * odd_mixer | 1;
}

static bool tables_are_sound(const struct vm_region *region)
{
    for (uint32_t seat = 0; seat < region->seat_count; seat++) {
        uint64_t state = atomic_load(&region->seats[seat].state);
        if (seat_phase(state) > SEAT_FENCED ||
            (seat_phase(state) == SEAT_VACANT && (uint32_t)state))
            return false;
    }
    for (uint32_t unit = 0; unit < region->unit_count; unit++) {
        uint64_t owner = atomic_load(&region->owners[unit]);
        if (owner && (unit < region->first_unit || owner_seat(owner) >= region->seat_count))
            return false;
    }
    return true;
}

static enum region_fault no_memory(const char *path, struct reason *why)
{
    struct reason cause = *why;
    return fail(REGION_FULL, why, "%s is full: %s", path, cause.text);
}

/* The words are read against the order of their writing, so none is missing before one that is
 * there. */
static enum region_fault read_header(struct vm_region *region, const char *path, struct reason *why)
{
    const struct region_header *header = header_of(region);
    uint64_t check = header->check, id = header->id, bytes = header->bytes, mark = header->mark;
    if (mark << (64 - REGION_VERSION_SHIFT) != REGION_MAGIC << (64 - REGION_VERSION_SHIFT))
        return fail(REGION_FOREIGN, why, "%s holds data that is not Kith's, and was left alone",
                    path);
    region->version = (uint32_t)(mark >> REGION_VERSION_SHIFT);
    if (region->version != REGION_VERSION)
        return fail(REGION_OTHER_VERSION, why,
                    "%s has version %u of the region format, and this Kith has version %d", path,
                    region->version, REGION_VERSION);
    if ((check && check != check_of(bytes, id)) ||
        ((bytes || id) && (bytes < REGION_LEAST_BYTES || bytes > REGION_MOST_BYTES)))
        return fail(REGION_CORRUPT, why, "%s is corrupt: its header is damaged", path);
    if (bytes > region->bytes)
        return fail(REGION_TOO_SMALL, why,
                    "%s is too small: it shows %" PRIu64 " bytes of a region of %" PRIu64, path,
                    region->bytes, bytes);
    region->id = check ? id : 0;
    if (!lay_out(region, bytes ? bytes : region->bytes, why))
        return no_memory(path, why);
    if (!tables_are_sound(region))
        return fail(REGION_CORRUPT, why, "%s is corrupt: its tables are damaged", path);
    return REGION_SOUND;
}

static bool page_is_blank(const char *page, size_t bytes)
{
    static const char zeros[REGION_PAGE];
    return memcmp(page, zeros, bytes) == 0;
}

/* Stops early if another process adopts the region meanwhile. */
static enum region_fault read_blank(struct vm_region *region, const char *path, struct reason *why)
{
    uint64_t start = (uint64_t)(region->base - region->mapping.base), end = start + region->bytes;
    for (uint64_t at = start; (at = mapping_skip_holes(&region->mapping, at)) < end;
         at += REGION_PAGE)
        if (!page_is_blank(region->mapping.base + at,
                           end - at < REGION_PAGE ? end - at : REGION_PAGE) ||
            header_of(region)->mark)
            return read_header(region, path, why);
    return lay_out(region, region->bytes, why) ? REGION_SOUND : no_memory(path, why);
}

/* A DAX device has left out its info block already. */
static enum region_fault locate(struct vm_region *region, const char *path, struct reason *why)
{
    const struct mapping *mapping = &region->mapping;
    region->base = mapping->base;
    region->bytes = mapping->bytes;
    if (mapping->kind != MAPPING_DAX && mapping->bytes >= DAX_HEAD_BYTES) {
        if (!mapping_back(mapping, 0, DAX_HEAD_BYTES, why))
            return no_memory(path, why);
        region->base += dax_block_locate(mapping->base, &region->bytes);
    }
    if (region->bytes < REGION_LEAST_BYTES)
        return fail(REGION_TOO_SMALL, why,
                    "%s is too small: it has %" PRIu64 " bytes, and a region takes at least %d",
                    path, region->bytes, REGION_LEAST_BYTES);
    if (region->bytes > REGION_MOST_BYTES)
        region->bytes = REGION_MOST_BYTES;
    return region_back(region, 0, REGION_PAGE, why) ? REGION_SOUND : no_memory(path, why);
}

static enum region_fault examine(struct vm_region *region, const char *path,
                                 struct region_terms terms, struct reason *why)
{
    enum region_fault fault = locate(region, path, why);
    if (fault)
        return fault;
    region->speed = mapping_speed(region->base);
    if (region->speed < terms.least_speed)
        return fail(REGION_TOO_SLOW, why,
                    "%s is too slow: it is read at %u%% of the speed of ordinary memory, and %u%% "
                    "are needed",
                    path, region->speed, terms.least_speed);
    if (header_of(region)->mark)
        return read_header(region, path, why);
    if (!terms.blank_will_do)
        return fail(REGION_FOREIGN, why, "%s was not prepared by Kith, and was left alone", path);
    return read_blank(region, path, why);
}

enum region_fault region_open(const char *path, struct region_terms terms, struct vm_region *region,
                              struct reason *why)
{
    struct vm_region opened = {0};
    if (!mapping_open(path, &opened.mapping, why))
        return REGION_INACCESSIBLE;
    enum region_fault fault = examine(&opened, path, terms, why);
    if (fault)
        region_close(&opened);
    else
        *region = opened;
    return fault;
}

void region_close(struct vm_region *region)
{
    mapping_close(&region->mapping);
}

/* Returns the value that the word has in the end. */
static uint64_t set_once(_Atomic uint64_t *word, uint64_t value)
{
    uint64_t found = 0;
    return atomic_compare_exchange_strong(word, &found, value) ? value : found;
}

enum region_fault region_adopt(struct vm_region *region, const char *path, struct reason *why)
{
    if (region->id)
        return REGION_SOUND;
    struct region_header *header = header_of(region);
    uint64_t id;
    proof_random(&id, sizeof id);
    if (set_once(&header->mark, OWN_MARK) == OWN_MARK) {
        uint64_t bytes = set_once(&header->bytes, region->bytes);
        set_once(&header->check, check_of(bytes, set_once(&header->id, id | 1)));
    }
    if (!header->mark)
        return fail(REGION_INACCESSIBLE, why,
                    "%s keeps nothing that is written to it: its device is not enabled", path);
    return read_header(region, path, why);
}

static const struct region_terms any_terms = {.blank_will_do = true};

static bool prepare(struct vm_region *region, const char *path, bool for_dax, struct reason *why)
{
    if (region->version || region->base != region->mapping.base)
        return refuse(why, "%s has been prepared already", path);
    if (for_dax) {
        if (region->bytes % DAX_ALIGNMENT || region->bytes == DAX_ALIGNMENT)
            return refuse(why, "persistent memory takes a multiple of 2 MiB, and at least 4 MiB");
        dax_block_write(region->base, region->bytes);
        if (locate(region, path, why))
            return false;
    }
    return !region_adopt(region, path, why);
}

bool region_prepare(const char *path, bool for_dax, struct reason *why)
{
    struct vm_region region;
    if (region_open(path, any_terms, &region, why))
        return false;
    bool prepared = prepare(&region, path, for_dax, why);
    region_close(&region);
    return prepared;
}

bool region_inspect(const char *path, struct region_state *state, struct reason *why)
{
    struct vm_region region;
    if (region_open(path, any_terms, &region, why))
        return false;
    bool counted = seats_count(&region, state, why);
    region_close(&region);
    return counted;
}

bool region_count_ranks(const char *path, const uint8_t uuid[16], uint32_t *count,
                        struct reason *why)
{
    struct vm_region region;
    if (region_open(path, any_terms, &region, why))
        return false;
    *count = seats_count_present(&region, uuid);
    region_close(&region);
    return true;
}

bool region_bury(const char *path, const uint8_t uuid[16], struct reason *why)
{
    struct vm_region region;
    if (region_open(path, any_terms, &region, why))
        return false;
    bool buried = seats_bury(&region, uuid, why);
    region_close(&region);
    return buried;
}
