/* The KITH_* variables of settings.def, parsed. Knows nothing of MPI, so the tools use it too. */
#ifndef KITH_SETTINGS_H
#define KITH_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "locality/ports.h"

/* In the order of the words in settings.def. */
enum route { ROUTE_SELF, ROUTE_SHM, ROUTE_CMA, ROUTE_IVSHMEM, ROUTE_VERBS, ROUTE_OFI, ROUTE_TCP };
enum report { REPORT_ROUTES, REPORT_GPU, REPORT_SUMMARY };

struct settings {
#define SETTING_TEXT(field, ...) const char *field;
#define SETTING_NUMBER(field, ...) int64_t field;
#define SETTING_WORDS(field, ...) unsigned field;
#include "runtime/settings.def"
#undef SETTING_TEXT
#undef SETTING_NUMBER
#undef SETTING_WORDS
};

extern struct settings settings;

/* One row of settings.def, for code that lists the settings. */
struct setting {
    enum { SETTING_IS_TEXT, SETTING_IS_NUMBER, SETTING_IS_WORDS } kind;
    const char *name, *help;
    void *value;                         /* its field in `settings` */
    const char *default_text, *words;    /* for text and words */
    int64_t default_number, least, most; /* for numbers */
};

/* Ends with a row that has no name. */
extern const struct setting settings_table[];

/* Fills `settings` from the environment. A bad value is refused, naming its variable. Blanks
 * around a value are dropped, and an empty one means the default. Text is never NULL, and lasts
 * until the next load. */
bool settings_load(struct reason *why);

/* Frees the text, and puts its defaults back. */
void settings_unload(void);

/* Warns on stderr of each KITH_* variable that Kith does not know. */
void settings_warn_unknown(void);

/* Of the names of those, in any order. */
uint32_t settings_hash_unknown(void);

/* shm+cma implies shm, and self is always allowed. */
bool settings_allow(enum route route);

/* What the settings say of RDMA ports. */
struct port_wishes settings_port_wishes(void);

#endif
