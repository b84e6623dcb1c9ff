/* The tensors that timed calls rotate through, and that the peer searches on. */
#ifndef CLI_RUN_BUFFERS_H
#define CLI_RUN_BUFFERS_H

#include "check/check.h"
#include "run/trial.h"

typedef struct {
    cvk_context *context;
    int32_t count;
    peer_buffers *sets; /* without a workspace */
    void **allocations;
    size_t allocation_count;
} buffer_sets;

peer_buffers peer_buffers_of(const check_buffers *buffers);

/* Whether the device has room for the trial's tensors and a workspace of this size. */
bool fits_in_memory(const session *run, const trial *work, uint64_t workspace_bytes, message *why);

/* Fills the tensors that the pass reads with random data. Free the buffers whether or not this succeeds. */
bool buffers_create(const session *run, const trial *work, buffer_sets *buffers, message *why);

/* Further device memory that lasts as long as the sets. */
bool buffers_allocate(buffer_sets *buffers, uint64_t bytes, void **memory, message *why);
void buffers_free(buffer_sets *buffers);

#endif
