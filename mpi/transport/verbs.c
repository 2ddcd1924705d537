/* This rank's ports, and the choice of a link's rails among them. */
#include "transport/verbs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "transport/region_cache.h"
#include "transport/verbs_cm.h"
#include "transport/verbs_link.h"

enum { MOST_PORTS = REGION_MOST_PORTS, MOST_PAIRS = MOST_PORTS * MOST_PORTS };

/* The next two are fixed-width, because ranks exchange them. */
struct description {
    uint8_t count, rails, wants_cm;
    uint8_t cables[MOST_PORTS]; /* equal for functions of one physical port */
    struct port_address addresses[MOST_PORTS];
};

struct link_offer {
    uint32_t window;
    struct rail_offer rails[REMOTE_MOST_RAILS];
};

_Static_assert(sizeof(struct description) <= FABRIC_NOTE_BYTES, "the description fits its note");

struct verbs_link *verbs_links;

static struct {
    bool surveyed, leaving;
    struct reason why_none;
    struct ports found;
    struct description description;
    struct verbs_port ports[MOST_PORTS];
} verbs;

void verbs_configure(const struct verbs_setup *setup)
{
    verbs_setup = *setup;
}

static const char *physical_function(const struct port *port)
{
    return port->parent[0] ? port->parent : port->pci;
}

static bool share_a_cable(const struct port *a, const struct port *b)
{
    return a->number == b->number && physical_function(a)[0] &&
           strcmp(physical_function(a), physical_function(b)) == 0;
}

/* The first port is opened to know that there is one; the others wait until a link wants them. */
static void list_port(const struct port *facts)
{
    struct description *mine = &verbs.description;
    struct verbs_port *port = &verbs.ports[mine->count];
    *port = (struct verbs_port){.facts = facts, .index = mine->count};
    struct reason why;
    if (!mine->count && !(verbs_port_open(port, &why) && verbs_port_start_receiving(port, &why))) {
        if (!verbs.why_none.text[0])
            verbs.why_none = why;
        verbs_port_close(port);
        return;
    }
    uint8_t cable = 0;
    while (cable < mine->count && !share_a_cable(verbs.ports[cable].facts, facts))
        cable++;
    mine->cables[mine->count] = cable;
    mine->addresses[mine->count++] = facts->address;
}

static void survey(void)
{
    if (verbs.surveyed)
        return;
    verbs.surveyed = true;
    verbs.description.rails = (uint8_t)verbs_setup.rails;
    verbs.description.wants_cm = verbs_setup.wants_cm;
    if (!ports_find(&verbs_setup.wishes, &verbs.found, &verbs.why_none))
        return;
    for (int i = 0; i < verbs.found.count && verbs.description.count < MOST_PORTS; i++) {
        const struct port *facts = &verbs.found.all[i];
        if (facts->address.kind == PORT_FOREIGN)
            continue;
        if (facts->usable)
            list_port(facts);
        else if (!verbs.why_none.text[0])
            reason_write(&verbs.why_none, "%s:%d: %.170s", facts->device, facts->number,
                         facts->why.text);
    }
    if (!verbs.why_none.text[0])
        reason_write(&verbs.why_none, "there is no RDMA port");
}

static bool describe(struct fabric_note *note, struct reason *why)
{
    survey();
    if (!verbs.description.count) {
        *why = verbs.why_none;
        return false;
    }
    note->length = offsetof(struct description, addresses) +
                   verbs.description.count * sizeof(struct port_address);
    memcpy(note->bytes, &verbs.description, note->length);
    return true;
}

static uint32_t speed_of(const struct description *theirs, struct port_pair pair)
{
    return MAX(MIN(verbs.description.addresses[pair.mine].megabits,
                   theirs->addresses[pair.theirs].megabits),
               1U);
}

/* A further rail is worth having on cables of its own, and if it is not much slower. */
static bool adds_to(const struct verbs_link *link, const struct description *theirs,
                    struct port_pair pair)
{
    const struct description *mine = &verbs.description;
    for (int i = 0; i < link->rail_count; i++)
        if (mine->cables[link->rails[i]->port->index] == mine->cables[pair.mine] ||
            theirs->cables[link->rails[i]->their_port] == theirs->cables[pair.theirs])
            return false;
    return theirs->addresses[pair.theirs].kind == link->rails[0]->their_address.kind &&
           speed_of(theirs, pair) >= link->rails[0]->megabits / 4;
}

static bool add_rail(struct verbs_link *link, const struct description *theirs,
                     struct port_pair pair)
{
    struct rail *rail = calloc(1, sizeof *rail);
    if (!rail)
        return false;
    rail->port = &verbs.ports[pair.mine];
    rail->link = link;
    rail->their_address = theirs->addresses[pair.theirs];
    rail->their_port = pair.theirs;
    rail->key_index = pair.key_index;
    rail->megabits = speed_of(theirs, pair);
    link->rails[link->rail_count++] = rail;
    return true;
}

/* The pairs before `first` have been tried in vain. */
static bool choose_rails(struct verbs_link *link, const struct description *theirs, int first,
                         struct reason *why)
{
    const struct description *mine = &verbs.description;
    struct port_pair pairs[MOST_PAIRS];
    why->text[0] = '\0';
    int count = ports_pair(mine->addresses, mine->count, theirs->addresses,
                           MIN(theirs->count, MOST_PORTS), link->leads, pairs, MOST_PAIRS, why);
    if (first >= count) {
        if (count)
            why->text[0] = '\0';
        return false;
    }
    const struct port_address *address = &mine->addresses[pairs[first].mine];
    if (verbs_port_needs_cm(address, mine->wants_cm) !=
        verbs_port_needs_cm(address, theirs->wants_cm))
        return refuse(why, "the two ranks have different values of KITH_VERBS_CM");
    bool added = add_rail(link, theirs, pairs[first]);
    int most = MIN(mine->rails, theirs->rails);
    for (int i = first + 1; added && i < count && link->rail_count < most; i++)
        added = !adds_to(link, theirs, pairs[i]) || add_rail(link, theirs, pairs[i]);
    return added || refuse(why, "out of memory");
}

static void free_link(struct verbs_link *link)
{
    for (int i = 0; i < link->rail_count; i++) {
        rail_destroy(link->rails[i]);
        free(link->rails[i]);
    }
    free(link);
}

/* A port that cannot be opened is left for `join` to refuse, which leads to the next pair. */
static void make_rails(struct verbs_link *link, struct fabric_note *note)
{
    struct link_offer offer = {0};
    for (int i = 0; i < link->rail_count; i++) {
        struct reason unneeded;
        bool wanted = i == 0 || link->rails[0]->mine.is_made;
        if (!wanted || !rail_make(link->rails[i], i == 0 ? &link->why : &unneeded))
            rail_abandon(link->rails[i]);
        offer.rails[i] = link->rails[i]->mine;
    }
    link->window = link->rails[0]->port->shares_receives ? SHARED_WINDOW : OWN_WINDOW;
    offer.window = (uint32_t)link->window;
    note->length = sizeof offer;
    memcpy(note->bytes, &offer, sizeof offer);
}

static bool begin(const struct fabric_attempt *attempt, struct link **made,
                  struct fabric_note *offer, struct reason *why)
{
    struct description theirs = {0};
    memcpy(&theirs, attempt->theirs->bytes, MIN(attempt->theirs->length, sizeof theirs));
    struct verbs_link *link = malloc(sizeof *link);
    if (!link)
        return refuse(why, "out of memory");
    *link = (struct verbs_link){
        .link = {.ops = &verbs_link_ops, .memory = &verbs_remote_ops},
        .events = attempt->events,
        .peer = attempt->peer,
        .leads = process_id_compare(attempt->me, attempt->peer) < 0,
        .drains = verbs.leaving && attempt->peer.job != verbs_setup.job,
        .next = verbs_links,
    };
    if (!choose_rails(link, &theirs, attempt->number, why)) {
        free_link(link);
        return false;
    }
    verbs_links = link;
    make_rails(link, offer);
    *made = &link->link;
    return true;
}

static bool join_rail(struct rail *rail, const struct rail_offer *theirs, struct reason *why)
{
    rail->theirs = *theirs;
    if (rail->state == RAIL_DEAD) {
        *why = rail->link->why;
        return false;
    }
    if (!theirs->is_made)
        return refuse(why, "the port that %s would talk to cannot be opened", rail->port->name);
    return rail_join(rail, why);
}

static bool join(struct link *base, const struct fabric_note *note, struct reason *why)
{
    struct verbs_link *link = verbs_link_of(base);
    struct link_offer offer;
    memcpy(&offer, note->bytes, sizeof offer);
    if (!join_rail(link->rails[0], &offer.rails[0], why))
        return false;
    link->their_window = (int)offer.window;
    /* See establish in verbs_cm.c. */
    bool is_owed = link->leads && link->rails[0]->port->listener;
    link->credits = is_owed ? link->their_window / 2 : link->their_window;
    if (is_owed && link->heard)
        link->credits = link->their_window;
    for (int i = 1; i < link->rail_count; i++) {
        struct reason unneeded;
        if (!join_rail(link->rails[i], &offer.rails[i], &unneeded))
            rail_abandon(link->rails[i]);
    }
    return true;
}

/* Completions may still name its rails, so the link itself stays until the end. */
static void drop(struct link *base)
{
    struct verbs_link *link = verbs_link_of(base);
    link->state = LINK_OVER;
    for (int i = 0; i < link->rail_count; i++)
        rail_abandon(link->rails[i]);
}

static const char *device(const struct link *base)
{
    struct verbs_link *link = verbs_link_of(base);
    char *text = link->device.text;
    port_describe(link->rails[0]->port->facts, &link->device);
    for (int i = 1; i < link->rail_count; i++)
        if (link->rails[i]->state == RAIL_OPEN)
            snprintf(text + strlen(text), sizeof link->device.text - strlen(text),
                     ", striped with %s", link->rails[i]->port->name);
    return text;
}

const struct fabric verbs_fabric = {
    .describe = describe, .begin = begin, .join = join, .drop = drop, .device = device};

bool verbs_expose(struct region *region, struct remote_keys *keys)
{
    struct remote_keys made = {0};
    struct reason why;
    survey();
    for (int i = 0; i < verbs.description.count; i++)
        if (verbs.ports[i].rail_count)
            verbs_port_expose(&verbs.ports[i], region, &made);
    for (int i = 0; i < MIN(verbs.description.count, verbs_setup.rails); i++)
        if (verbs_port_open(&verbs.ports[i], &why))
            verbs_port_expose(&verbs.ports[i], region, &made);
    if (made.ports[0])
        *keys = made;
    return made.ports[0];
}

int verbs_count_unshared_contexts(void)
{
    int count = 0;
    for (int i = 0; i < MOST_PORTS; i++)
        count += verbs.ports[i].context && !verbs.ports[i].listener;
    return count;
}

void verbs_leave(void)
{
    verbs.leaving = true;
    region_cache_start_no_thread();
    for (struct verbs_link *link = verbs_links; link; link = link->next)
        link->drains = link->peer.job != verbs_setup.job;
}

void verbs_stop(void)
{
    if (!verbs.surveyed)
        return;
    polling_stop();
    for (struct verbs_link *link; (link = verbs_links); free_link(link))
        verbs_links = link->next;
    region_cache_stop();
    regions_deregister_all();
    for (int i = 0; i < verbs.description.count; i++)
        verbs_port_close(&verbs.ports[i]);
    cm_stop();
    ports_free(&verbs.found);
    verbs.surveyed = false;
    verbs.description.count = 0;
}
