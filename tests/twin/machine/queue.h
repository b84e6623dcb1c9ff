/* A first-in, first-out queue that grows. Zeros are an empty one, and every call names the size of its items. */
#ifndef CVK_TWIN_MACHINE_QUEUE_H
#define CVK_TWIN_MACHINE_QUEUE_H

#include <stddef.h>

typedef struct {
    char *items;
    size_t room;           /* a power of two */
    size_t pushed, popped; /* ever */
} twin_queue;

/* Room for one more item. */
void *twin_push(twin_queue *queue, size_t item_bytes);

/* The oldest item, or NULL. Count up `popped` to remove it. */
static inline void *twin_front(const twin_queue *queue, size_t item_bytes) {
    return queue->popped == queue->pushed ? NULL : queue->items + (queue->popped & (queue->room - 1)) * item_bytes;
}

/* An empty queue in the same memory. */
static inline twin_queue twin_emptied(twin_queue queue) { return (twin_queue){queue.items, queue.room, 0, 0}; }

#endif
