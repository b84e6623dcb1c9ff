#include "machine/queue.h"

#include <stdlib.h>
#include <string.h>

#include "machine/machine.h"

void *twin_push(twin_queue *queue, size_t item_bytes) {
    if (queue->pushed - queue->popped == queue->room) {
        const size_t room = queue->room ? 2 * queue->room : 1, bytes = queue->room * item_bytes;
        char *items = realloc(queue->items, room * item_bytes);
        if (!items) twin_fault("the host is out of memory");
        /* With both halves alike, each item is where the longer mask looks for it. */
        memcpy(items + bytes, items, bytes);
        queue->items = items;
        queue->room = room;
    }
    return queue->items + (queue->pushed++ & (queue->room - 1)) * item_bytes;
}
