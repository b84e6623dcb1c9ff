/* Memory, and moving tensors through one host window of bounded size, so that the host never holds a large tensor.
 * A function that returns false or NULL has put the reason in `result`. */
#ifndef CVK_CHECK_DEVICE_H
#define CVK_CHECK_DEVICE_H

#include <stddef.h>

#include "check/data.h"

/* In elements: a thread's share of a window, and the least that is worth waking the threads for. */
enum { CHECK_PIECE = 1 << 13, CHECK_PARALLEL = 1 << 16 };

enum { CHECK_SLACK_BYTES = 16 };

typedef struct {
    cvk_context *context;
    uint8_t *window; /* from malloc */
    int64_t window_bytes;
    bool is_pinned;
    uint8_t poison;
    check_result *result;
} check_device;

void *check_host_alloc(int64_t count, size_t item_bytes, check_result *result);

bool check_is_gpu(cvk_context *context);

/* What can be allocated and written. A CPU grants more than this, and ends the process when it is touched. */
uint64_t check_free_bytes(cvk_context *context);

/* Allocates the window, no larger than a buffer of `largest_bytes` needs. */
bool check_open_window(check_device *device, int64_t largest_bytes);
void check_close_window(check_device *device);

/* With CHECK_SLACK_BYTES more, so that the buffer can move. */
bool check_alloc(const check_device *device, uint64_t bytes, uint8_t **memory);
bool check_poison(const check_device *device, uint8_t *memory, uint64_t bytes);
bool check_copy(const check_device *device, void *to, const void *from, int64_t bytes); /* and waits */

/* Waits for the stream, and copies at most a window's worth into the window. */
bool check_download(const check_device *device, const uint8_t *memory, int64_t bytes);

/* Fills a view's whole buffer, with poison in the gaps, and gives the checksum that it should keep. */
bool check_upload(const check_device *device, const check_view *view, const check_source *source, uint8_t *memory,
                  uint64_t *checksum);
bool check_checksum(const check_device *device, const uint8_t *memory, int64_t bytes, uint64_t *checksum);

/* The first offset at which a buffer differs from what check_upload wrote. Slow. */
bool check_find_change(const check_device *device, const check_view *view, const check_source *source,
                       const uint8_t *memory, int64_t *offset);

/* The index of the first byte that is not poison, or `bytes`. */
int64_t check_poisoned_bytes(const check_device *device, const uint8_t *host, int64_t bytes);

#endif
