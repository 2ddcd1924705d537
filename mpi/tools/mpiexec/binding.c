#include "binding.h"

#include <hwloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "common.h"

struct binding {
    const char *name;
    hwloc_obj_type_t level;
};

static const struct binding bindings[] = {
    {"none", HWLOC_OBJ_MACHINE},    {"hwthread", HWLOC_OBJ_PU},     {"core", HWLOC_OBJ_CORE},
    {"l1cache", HWLOC_OBJ_L1CACHE}, {"l2cache", HWLOC_OBJ_L2CACHE}, {"l3cache", HWLOC_OBJ_L3CACHE},
    {"numa", HWLOC_OBJ_NUMANODE},   {"socket", HWLOC_OBJ_PACKAGE},  {"package", HWLOC_OBJ_PACKAGE},
};

/* The objects of one level, cut down to the allowed CPUs. */
struct places {
    struct cpu_mask *masks;
    int count;
};

const struct binding *binding_find(const char *name)
{
    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
        if (strcasecmp(name, bindings[i].name) == 0)
            return &bindings[i];
    return NULL;
}

const char *binding_name(const struct binding *binding)
{
    return binding->name;
}

static struct cpu_mask allowed_cpus(void)
{
    struct cpu_mask allowed;
    if (sched_getaffinity(0, sizeof allowed, allowed.sets) != 0)
        die(STATUS_FAILURE, "cannot read the allowed CPUs: %m");
    return allowed;
}

int binding_cpu_count(void)
{
    struct cpu_mask allowed = allowed_cpus();
    return CPU_COUNT_S(sizeof allowed, allowed.sets);
}

/* Plugins, and the x86 back end's visit to every CPU, take longer than a small job does. The
 * ranks' environments are made by now, so they do not see these variables. */
static hwloc_topology_t load_topology(void)
{
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    if (!getenv("HWLOC_SYNTHETIC") && !getenv("HWLOC_XMLFILE"))
        setenv("HWLOC_COMPONENTS", "-x86", 0);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

static struct places find_places(hwloc_topology_t topology, hwloc_obj_type_t level)
{
    struct cpu_mask allowed = allowed_cpus();
    struct places places = {0};
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_obj_by_type(topology, level, at));) {
        struct cpu_mask mask = {0};
        for (int cpu = -1; (cpu = hwloc_bitmap_next(at->cpuset, cpu)) >= 0;)
            if (CPU_ISSET_S((size_t)cpu, sizeof allowed, allowed.sets))
                CPU_SET_S((size_t)cpu, sizeof mask, mask.sets);
        if (CPU_COUNT_S(sizeof mask, mask.sets) == 0)
            continue;
        places.masks = resize(places.masks, (size_t)places.count + 1, sizeof mask);
        places.masks[places.count++] = mask;
    }
    return places;
}

/* Each rank gets a run of neighbouring places. */
static struct cpu_mask *share_out(struct places places, int size)
{
    struct cpu_mask *masks = allocate((size_t)size, sizeof *masks);
    for (int place = 0; place < places.count; place++) {
        struct cpu_mask *mask = &masks[place * size / places.count];
        CPU_OR_S(sizeof *mask, mask->sets, mask->sets, places.masks[place].sets);
    }
    return masks;
}

/* Each rank gets one place. Where they must share, neighbouring ranks do. */
static struct cpu_mask *deal_out(struct places places, int size)
{
    struct cpu_mask *masks = allocate((size_t)size, sizeof *masks);
    for (int rank = 0; rank < size; rank++)
        masks[rank] = places.masks[size <= places.count ? rank : rank * places.count / size];
    return masks;
}

static struct cpu_mask *plan_default(hwloc_topology_t topology, int size)
{
    struct places places = find_places(topology, HWLOC_OBJ_CORE);
    if (places.count < size) {
        free(places.masks);
        places = find_places(topology, HWLOC_OBJ_PU);
    }
    struct cpu_mask *masks = places.count >= size ? share_out(places, size) : NULL;
    free(places.masks);
    return masks;
}

static bool overlap(const struct cpu_mask *one, const struct cpu_mask *other)
{
    struct cpu_mask both;
    CPU_AND_S(sizeof both, both.sets, one->sets, other->sets);
    return CPU_COUNT_S(sizeof both, both.sets) > 0;
}

static struct places places_within(struct places all, const struct cpu_mask *object)
{
    struct places within = {allocate((size_t)all.count, sizeof *all.masks), 0};
    for (int i = 0; i < all.count; i++)
        if (overlap(&all.masks[i], object))
            within.masks[within.count++] = all.masks[i];
    return within;
}

/* An object of --map-by's level. */
struct object {
    struct places places; /* of --bind-to's level */
    int room;             /* for ranks that share no CPU */
    int ranks;
};

/* Objects take turns. One that is full is passed over while another has room. */
static struct object *next_object(struct object *objects, int count, int *turn)
{
    for (int tried = 0; tried < count; tried++) {
        struct object *object = &objects[(*turn)++ % count];
        if (object->ranks < object->room)
            return object;
    }
    return &objects[(*turn)++ % count];
}

static struct cpu_mask *map_out(struct object *objects, int count, const struct options *options)
{
    int per_object = options->mapping.per_object, width = MAX(options->mapping.cpus, 1), turn = 0;
    if (per_object && options->size > (long)per_object * count)
        die(STATUS_USAGE, "--map-by %s allows %ld ranks on this machine, but the job has %d",
            options->mapping.text, (long)per_object * count, options->size);
    struct cpu_mask *masks = allocate((size_t)options->size, sizeof *masks);
    for (int rank = 0; rank < options->size; rank++) {
        struct object *object =
            per_object ? &objects[rank / per_object] : next_object(objects, count, &turn);
        struct places places = object->places;
        if (width > places.count)
            die(STATUS_USAGE, "--map-by %s: a rank can have only %d of those CPUs here",
                options->mapping.text, places.count);
        for (int i = 0; i < width; i++)
            CPU_OR_S(sizeof *masks, masks[rank].sets, masks[rank].sets,
                     places.masks[((long)object->ranks * width + i) % places.count].sets);
        object->ranks++;
    }
    return masks;
}

static struct places find_cpus(hwloc_topology_t topology, const struct options *options)
{
    bool threads = options->mapping.counts_threads ||
                   (options->binding && options->binding->level == HWLOC_OBJ_PU);
    return find_places(topology, threads ? HWLOC_OBJ_PU : HWLOC_OBJ_CORE);
}

/* Several CPUs for a rank cannot come from one core, so then the machine is the object. */
static struct cpu_mask *plan_mapping(hwloc_topology_t topology, struct places places,
                                     const struct options *options)
{
    const struct mapping *mapping = &options->mapping;
    hwloc_obj_type_t level = mapping->level ? mapping->level->level : HWLOC_OBJ_MACHINE;
    if (mapping->cpus > 1 && (level == HWLOC_OBJ_PU || level == options->binding->level))
        level = HWLOC_OBJ_MACHINE;
    struct places spans = find_places(topology, level), cpus = find_cpus(topology, options);
    if (spans.count == 0)
        die(STATUS_FAILURE, "--map-by %s: hwloc finds no such level on this machine",
            mapping->text);
    struct object *objects = allocate((size_t)spans.count, sizeof *objects);
    for (int i = 0; i < spans.count; i++) {
        struct places own_cpus = places_within(cpus, &spans.masks[i]);
        objects[i] = (struct object){places_within(places, &spans.masks[i]),
                                     own_cpus.count / MAX(mapping->cpus, 1), 0};
        free(own_cpus.masks);
    }
    struct cpu_mask *masks = map_out(objects, spans.count, options);
    for (int i = 0; i < spans.count; i++)
        free(objects[i].places.masks);
    free(objects);
    free(spans.masks);
    free(cpus.masks);
    return masks;
}

/* A sandbox may forbid binding. */
static bool can_bind(void)
{
    struct cpu_mask allowed = allowed_cpus();
    return sched_setaffinity(0, sizeof allowed, allowed.sets) == 0;
}

static struct cpu_mask *plan_level(hwloc_topology_t topology, const struct options *options)
{
    const struct binding *binding = options->binding;
    const char *flag = options->binding_is_implied ? "--map-by" : "--bind-to";
    struct places places = topology ? find_places(topology, binding->level) : (struct places){0};
    if (places.count == 0 && !options->binding_is_optional)
        die(STATUS_FAILURE, "%s: hwloc finds no %s on this machine", flag, binding->name);
    if (!can_bind() && !options->binding_is_optional)
        die(STATUS_FAILURE, "%s: this machine does not let processes be bound: %m", flag);
    struct cpu_mask *masks = places.count == 0 ? NULL
                             : options->mapping.level || options->mapping.cpus
                                 ? plan_mapping(topology, places, options)
                                 : deal_out(places, options->size);
    free(places.masks);
    return masks;
}

/* Without a list of hosts, this machine has a slot for each core. */
static void check_qualifiers(const struct options *options)
{
    const struct mapping *mapping = &options->mapping;
    /* SPAN treats all hosts as one. */
    if (mapping->other_qualifier && strcasecmp(mapping->other_qualifier, "span") != 0)
        die(STATUS_USAGE, "--map-by %s: on one machine, mpiexec cannot obey '%s'", mapping->text,
            mapping->other_qualifier);
    if (!mapping->forbids_oversubscribing || options->hosts || options->hostfile)
        return;
    hwloc_topology_t topology = load_topology();
    struct places cpus = topology ? find_cpus(topology, options) : (struct places){0};
    if (options->size > cpus.count)
        die(STATUS_USAGE, "--map-by %s: the job has %d ranks, but this machine has %d slots",
            mapping->text, options->size, cpus.count);
    free(cpus.masks);
    hwloc_topology_destroy(topology);
}

static bool stays_unbound(const struct options *options)
{
    if (!options->binding)
        return options->size == 1 || options->size > binding_cpu_count();
    /* Ranks that must share CPUs are better left to the kernel, unless they were told which. */
    bool is_free =
        options->binding_is_implied && !options->mapping.cpus && !options->mapping.per_object;
    return options->binding->level == HWLOC_OBJ_MACHINE ||
           (is_free && options->size > binding_cpu_count());
}

struct cpu_mask *binding_plan(const struct options *options)
{
    check_qualifiers(options);
    if (stays_unbound(options))
        return NULL;
    hwloc_topology_t topology = load_topology();
    struct cpu_mask *masks = options->binding ? plan_level(topology, options)
                             : topology       ? plan_default(topology, options->size)
                                              : NULL;
    if (topology)
        hwloc_topology_destroy(topology);
    return masks;
}
