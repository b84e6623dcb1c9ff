/* The twin's libcuda. Work runs when it is queued, so a kernel's fault is the result of its launch. The text for an
 * error is that of the thread's last one, which names the cause. */
#ifndef CVK_TWIN_DRIVER_DRIVER_H
#define CVK_TWIN_DRIVER_DRIVER_H

#include <pthread.h>

#include "cuda/driver.h"
#include "machine/grid.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define TWIN_DECLARE(name, suffix, parameters) cu_result name parameters __asm__(#name suffix);
CVK_DRIVER_FUNCTIONS(TWIN_DECLARE)

enum {
    CU_INVALID_VALUE = 1,
    CU_INVALID_IMAGE = 200,
    CU_INVALID_CONTEXT = 201,
    CU_NOT_FOUND = 500,
    CU_CAPTURE_UNSUPPORTED = 900,
    CU_CAPTURE_INVALIDATED = 901
};

#define TWIN_FAIL(result, ...) (twin_set_error(__VA_ARGS__), (result))
#define TWIN_OUT_OF_MEMORY() TWIN_FAIL(CU_OUT_OF_MEMORY, "out of memory")

#define TWIN_TRY(call)                                                                                                 \
    do {                                                                                                               \
        const cu_result tried = (call);                                                                                \
        if (tried) return tried;                                                                                       \
    } while (0)

#define TWIN_REQUIRE(condition, ...) TWIN_TRY((condition) ? 0 : TWIN_FAIL(CU_INVALID_VALUE, __VA_ARGS__))

/* ---- card.c ---- */

typedef struct {
    int architecture, sms;
    int shared_kib; /* of an SM */
    int clock_khz, memory_khz, bus_bits;
} twin_card;

/* Each SM's share of shared memory has a kilobyte for the system. */
static inline int twin_shared_per_block(twin_card card) { return (card.shared_kib - 1) * 1024; }

#define TWIN_MEMORY_BYTES (UINT64_C(4) << 30)

/* Guards the card, its allocations and the machine. */
extern pthread_mutex_t twin_lock;

twin_card twin_current_card(void);
void twin_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
cu_result twin_require_context(void);

/* Needs the lock. From CONVKIT_TWIN_FATAL_LAUNCH on, this and every call that needs a context fail. */
cu_result twin_count_launch(void);

/* ---- memory.c: needs the lock ---- */

bool twin_is_allocated(const void *address, uint64_t bytes);

/* ---- stream.c ---- */

/* Runs `work` on `data` under the lock: now, or on a copy of it whenever the graph that is being captured runs. */
cu_result twin_enqueue(void *stream, cu_result (*work)(const void *data), const void *data, size_t bytes);

/* For calls that cannot be captured: they need a context, and spoil this thread's capture. */
cu_result twin_require_no_capture(void);

/* The same, unless the thread's capture mode is relaxed. */
cu_result twin_permit_unsafe_call(void);

#endif
