#include "ledger.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/driver.h"

enum { MOST_ITEMS = 1 << 14 };

static struct item {
    const void *address;
    ledger_kind kind;
    size_t bytes;
} items[MOST_ITEMS];
static int item_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int_fast64_t requests, refused_request;

void ledger_refuse(int64_t nth) {
    requests = 0;
    refused_request = nth;
}

bool ledger_has_refused(void) { return refused_request && requests >= refused_request; }

static bool grants(void) {
    if (++requests != refused_request) return true;
    errno = ENOMEM;
    return false;
}

static void *enter(void *address, ledger_kind kind, size_t bytes) {
    pthread_mutex_lock(&lock);
    if (item_count == MOST_ITEMS) {
        fputs("the library holds more than the ledger has room for\n", stderr);
        abort();
    }
    if (address) items[item_count++] = (struct item){address, kind, bytes};
    pthread_mutex_unlock(&lock);
    return address;
}

/* Passes over what the C library allocated for itself. */
static void strike(const void *address) {
    pthread_mutex_lock(&lock);
    int at = item_count - 1;
    while (at >= 0 && items[at].address != address) at--;
    if (at >= 0) items[at] = items[--item_count];
    pthread_mutex_unlock(&lock);
}

ledger_balance ledger_held(void) {
    ledger_balance held = {0};
    for (int i = 0; i < item_count; i++) {
        held.count[items[i].kind]++;
        held.bytes += (int64_t)items[i].bytes;
    }
    return held;
}

/* ---- The driver ---- */

static cvk_driver real;

/* `arguments` pass `made` on. */
#define MAKES(name, kind, bytes, parameters, arguments)                                                                \
    static cu_result name parameters {                                                                                 \
        const cu_result result = grants() ? real.name arguments : CU_OUT_OF_MEMORY;                                    \
        if (!result) enter(*made, kind, bytes);                                                                        \
        return result;                                                                                                 \
    }
#define ENDS(name)                                                                                                     \
    static cu_result name(void *handle) {                                                                              \
        const cu_result result = real.name(handle);                                                                    \
        if (!result) strike(handle);                                                                                   \
        return result;                                                                                                 \
    }

MAKES(cuMemAlloc, LEDGER_DEVICE, bytes, (void **made, size_t bytes), (made, bytes))
MAKES(cuModuleLoadData, LEDGER_MODULE, 0, (void **made, const void *image), (made, image))
MAKES(cuStreamCreate, LEDGER_HANDLE, 0, (void **made, unsigned flags), (made, flags))
MAKES(cuEventCreate, LEDGER_HANDLE, 0, (void **made, unsigned flags), (made, flags))
MAKES(cuGraphInstantiateWithFlags, LEDGER_HANDLE, 0, (void **made, void *graph, unsigned long long flags),
      (made, graph, flags))
ENDS(cuMemFree)
ENDS(cuModuleUnload)
ENDS(cuStreamDestroy)
ENDS(cuEventDestroy)
ENDS(cuGraphExecDestroy)

/* A timing's replays ask for nothing, and on the twin they would take most of a sweep's time. */
static cu_result cuGraphLaunch(void *graph, void *stream) {
    return refused_request ? 0 : real.cuGraphLaunch(graph, stream);
}

/* The twin has no text for an error that it did not raise. */
static cu_result cuGetErrorString(cu_result result, const char **text) {
    *text = "out of memory";
    return result == CU_OUT_OF_MEMORY ? 0 : real.cuGetErrorString(result, text);
}

#define STAND_IN(name, suffix)                                                                                         \
    { #name suffix, (void **)&real.name, name }

static const struct {
    const char *symbol;
    void **real, *ours;
} stand_ins[] = {
    STAND_IN(cuMemAlloc, "_v2"),      STAND_IN(cuMemFree, "_v2"),      STAND_IN(cuModuleLoadData, ""),
    STAND_IN(cuModuleUnload, ""),     STAND_IN(cuStreamCreate, ""),    STAND_IN(cuStreamDestroy, "_v2"),
    STAND_IN(cuEventCreate, ""),      STAND_IN(cuEventDestroy, "_v2"), STAND_IN(cuGraphInstantiateWithFlags, ""),
    STAND_IN(cuGraphExecDestroy, ""), STAND_IN(cuGraphLaunch, ""),     STAND_IN(cuGetErrorString, "")};

/* ---- The C library ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);
void __real_free(void *memory);
void *__real_tsearch(const void *key, void **root, int (*compare)(const void *, const void *));
FILE *__real_fopen(const char *path, const char *mode);
void *__real_dlsym(void *library, const char *symbol);

void *__wrap_malloc(size_t bytes) { return grants() ? enter(__real_malloc(bytes), LEDGER_HOST, bytes) : NULL; }

void *__wrap_calloc(size_t count, size_t bytes) {
    return grants() ? enter(__real_calloc(count, bytes), LEDGER_HOST, count * bytes) : NULL;
}

void *__wrap_realloc(void *old, size_t bytes) {
    if (!grants()) return NULL;
    strike(old);
    return enter(__real_realloc(old, bytes), LEDGER_HOST, bytes);
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    const int error = grants() ? __real_posix_memalign(memory, alignment, bytes) : ENOMEM;
    if (!error) enter(*memory, LEDGER_HOST, bytes);
    return error;
}

void __wrap_free(void *memory) {
    strike(memory);
    __real_free(memory);
}

void *__wrap_tsearch(const void *key, void **root, int (*compare)(const void *, const void *)) {
    return grants() ? __real_tsearch(key, root, compare) : NULL;
}

FILE *__wrap_fopen(const char *path, const char *mode) { return grants() ? __real_fopen(path, mode) : NULL; }

void *__wrap_dlsym(void *library, const char *symbol) {
    void *found = __real_dlsym(library, symbol);
    for (size_t i = 0; found && i < sizeof stand_ins / sizeof *stand_ins; i++) {
        if (strcmp(symbol, stand_ins[i].symbol) != 0) continue;
        *stand_ins[i].real = found;
        return stand_ins[i].ours;
    }
    return found;
}
/* NOLINTEND(bugprone-reserved-identifier) */
