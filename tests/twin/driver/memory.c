/* Device memory is host memory that the twin keeps a list of. */
#include <stdlib.h>
#include <string.h>

#include "driver/driver.h"

enum { ALIGNMENT = 256, RECENT = 4 };

typedef struct allocation {
    struct allocation *next;
    char *start;
    uint64_t bytes;
} allocation;

static allocation *allocations;
static uint64_t bytes_in_use;

/* The link to the allocation that holds the address, or the list's last link. The few in use stay near the front. */
static allocation **find(const void *address) {
    allocation **link = &allocations;
    int depth = 0;
    for (; *link && (uintptr_t)address - (uintptr_t)(*link)->start >= (*link)->bytes; depth++) link = &(*link)->next;
    allocation *found = *link;
    if (!found || depth < RECENT) return link;
    *link = found->next;
    found->next = allocations;
    allocations = found;
    return &allocations;
}

bool twin_is_allocated(const void *address, uint64_t bytes) {
    const allocation *found = *find(address);
    return found && bytes <= found->bytes - ((const char *)address - found->start);
}

static cu_result allocate(void **memory, size_t bytes) {
    allocation *made = bytes <= TWIN_MEMORY_BYTES - bytes_in_use ? malloc(sizeof *made) : NULL;
    if (!made || posix_memalign(memory, ALIGNMENT, bytes)) {
        free(made);
        return TWIN_OUT_OF_MEMORY();
    }
    *made = (allocation){allocations, memset(*memory, TWIN_POISON, bytes), bytes};
    allocations = made;
    bytes_in_use += bytes;
    return 0;
}

cu_result cuMemAlloc(void **memory, size_t bytes) {
    TWIN_TRY(twin_require_no_capture());
    TWIN_REQUIRE(bytes, "an allocation of no bytes");
    pthread_mutex_lock(&twin_lock);
    const cu_result result = allocate(memory, bytes);
    pthread_mutex_unlock(&twin_lock);
    return result;
}

static cu_result release(const void *memory) {
    allocation **link = find(*(void *const *)memory), *found = *link;
    TWIN_REQUIRE(found && found->start == *(void *const *)memory, "that is not the start of an allocation");
    *link = found->next;
    bytes_in_use -= found->bytes;
    free(found->start);
    free(found);
    return 0;
}

cu_result cuMemFree(void *memory) {
    TWIN_TRY(twin_require_no_capture());
    return twin_enqueue(NULL, release, &memory, sizeof memory);
}

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
    unsigned char byte;
} transfer;

static bool overruns(const void *address, size_t bytes) { return *find(address) && !twin_is_allocated(address, bytes); }

static cu_result copy(const void *data) {
    const transfer *job = data;
    TWIN_REQUIRE(!overruns(job->to, job->bytes) && !overruns(job->from, job->bytes), "a copy overruns an allocation");
    if (job->bytes) memmove(job->to, job->from, job->bytes);
    return 0;
}

static cu_result fill(const void *data) {
    const transfer *job = data;
    if (!job->bytes) return 0;
    TWIN_REQUIRE(twin_is_allocated(job->to, job->bytes), "a fill is not within one allocation");
    memset(job->to, job->byte, job->bytes);
    return 0;
}

cu_result cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream) {
    return twin_enqueue(stream, copy, &(transfer){.to = to, .from = from, .bytes = bytes}, sizeof(transfer));
}

cu_result cuMemsetD8Async(void *to, unsigned char byte, size_t bytes, void *stream) {
    return twin_enqueue(stream, fill, &(transfer){.to = to, .bytes = bytes, .byte = byte}, sizeof(transfer));
}
