/* The per-thread error message. */
#ifndef CVK_CORE_ERROR_H
#define CVK_CORE_ERROR_H

#include "convkit.h"

enum { CVK_MESSAGE_BYTES = 1024 };

/* The arguments may include cvk_last_error(), to add to it. */
void cvk_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets the message and yields the status: `return CVK_FAIL(CVK_INVALID, "...")`. */
#define CVK_FAIL(status, ...) (cvk_set_error(__VA_ARGS__), (status))
#define CVK_OUT_OF_MEMORY() CVK_FAIL(CVK_NO_MEMORY, "out of host memory")

static inline cvk_status cvk_require(const void *pointer, const char *name) {
    return pointer ? CVK_OK : CVK_FAIL(CVK_INVALID, "%s is NULL", name);
}

#define CVK_TRY(call)                                                                                                  \
    do {                                                                                                               \
        const cvk_status tried = (call);                                                                               \
        if (tried != CVK_OK) return tried;                                                                             \
    } while (0)

#endif
