/* The error classes and codes, predefined and added by the program. */
#ifndef KITH_ERROR_CODES_H
#define KITH_ERROR_CODES_H

/* The value of the attribute MPI_LASTUSEDCODE. */
int error_last_class(void);

/* What a code means: empty for an added one without a string, NULL for what is no code. Needs the
 * threadsafe lock, and lasts while that is held. */
const char *error_code_text(int code);

#endif
