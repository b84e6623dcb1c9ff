/* Tensor copies. A box is a list of rows along the innermost axis, which lie end to end in shared memory. */
#include <string.h>

#include "machine/machine.h"

enum { PIECE_BYTES = 16, BOX_ALIGNMENT = 128 };

static int row_bytes(const twin_tensor_map *map) { return map->box[0] * map->element_bytes; }

static int row_count(const twin_tensor_map *map) {
    if (map->im2col) return map->box[1];
    int rows = 1;
    for (int axis = 1; axis < map->rank; axis++) rows *= (map->box[axis] + map->steps[axis] - 1) / map->steps[axis];
    return rows;
}

/* A tiled copy wraps within its box. An im2col copy wraps between the corners, and runs on into the next image. */
static void next_row(const twin_transfer *transfer, int64_t at[5]) {
    const twin_tensor_map *map = &transfer->map;
    for (int axis = 1; axis < map->rank; axis++) {
        at[axis] += map->steps[axis];
        if (axis == map->rank - 1) return;
        const int64_t first = map->im2col ? map->lower[axis - 1] : transfer->box.at[axis];
        if (at[axis] < (map->im2col ? map->sizes[axis] + map->upper[axis - 1] : first + map->box[axis])) return;
        at[axis] = first;
    }
}

/* NULL if the row is outside the tensor. */
static uint8_t *find_row(const twin_transfer *transfer, const int64_t at[5]) {
    const twin_tensor_map *map = &transfer->map;
    uint8_t *row = map->address;
    for (int axis = 1; axis < map->rank; axis++) {
        const int64_t coordinate = at[axis] + (axis < map->rank - 1 ? transfer->box.offsets[axis - 1] : 0);
        if (coordinate < 0 || coordinate >= map->sizes[axis]) return NULL;
        row += coordinate * map->strides[axis - 1];
    }
    return row;
}

typedef enum { POISON, LOAD, STORE } action;

/* Only the first `bytes` of the piece are inside the tensor. */
static void move_piece(action what, uint8_t *shared, uint8_t *global, int64_t bytes) {
    if (what != STORE) memset(shared, what == POISON ? TWIN_POISON : 0, PIECE_BYTES);
    if (what == POISON || bytes <= 0) return;
    if (bytes > PIECE_BYTES) bytes = PIECE_BYTES;
    twin_check_global(what == LOAD ? "tensor load" : "tensor store", global, bytes, PIECE_BYTES);
    memcpy(what == LOAD ? shared : global, what == LOAD ? global : shared, bytes);
}

static void round_piece(uint32_t *piece) {
    for (int i = 0; i < PIECE_BYTES / 4; i++) piece[i] = twin_round_to_even_tf32(piece[i]);
}

static int move_box(const twin_transfer *transfer, action what) {
    const twin_tensor_map *map = &transfer->map;
    const int64_t first = (int64_t)transfer->box.at[0] * map->element_bytes, end = map->sizes[0] * map->element_bytes;
    unsigned address = transfer->shared;
    int64_t at[5];
    for (int axis = 0; axis < 5; axis++) at[axis] = transfer->box.at[axis];
    for (int left = row_count(map); left; left--, next_row(transfer, at)) {
        uint8_t *row = find_row(transfer, at);
        for (int64_t byte = first; byte < first + row_bytes(map); byte += PIECE_BYTES, address += PIECE_BYTES) {
            uint8_t *shared = twin_shared(twin_swizzled(address, map->swizzle_bytes), PIECE_BYTES);
            move_piece(what, shared, row ? row + byte : NULL, row && byte >= 0 ? end - byte : 0);
            if (what == LOAD && map->rounds_to_tf32) round_piece((uint32_t *)shared);
        }
    }
    return (int)(address - transfer->shared);
}

static void check_window(const twin_tensor_map *map, const twin_box *box) {
    for (int i = 0; i < map->rank - 2; i++) {
        if (box->at[1 + i] < map->lower[i] || box->at[1 + i] >= map->sizes[1 + i] + map->upper[i])
            twin_fault("an im2col copy starts at %d, outside the corners of axis %d", box->at[1 + i], 1 + i);
        if ((unsigned)box->offsets[i] >> twin_im2col_bits(map->rank))
            twin_fault("the im2col offset %d is out of range at rank %d", box->offsets[i], map->rank);
    }
}

static twin_transfer checked_transfer(const void *encoded, unsigned shared, const twin_box *box) {
    twin_transfer transfer = {.box = *box, .shared = shared};
    const twin_tensor_map *map = memcpy(&transfer.map, encoded, sizeof *map);
    if (map->mark != TWIN_MAP_MARK) twin_fault("a tensor copy's map was never encoded");
    if (map->rank != box->rank || map->im2col != box->im2col)
        twin_fault("a tensor copy's map has another rank or mode");
    if ((int64_t)box->at[0] * map->element_bytes % PIECE_BYTES)
        twin_fault("a tensor copy's innermost coordinate, %d, is no multiple of 16 bytes", box->at[0]);
    if (map->swizzle_bytes && map->swizzle_bytes != row_bytes(map))
        twin_fault("rows that are shorter than their swizzle are not modelled");
    if (map->im2col) check_window(map, box);
    twin_shared_range(shared, row_count(map) * row_bytes(map),
                      map->swizzle_bytes ? 8 * map->swizzle_bytes : BOX_ALIGNMENT);
    return transfer;
}

void twin_load_box(unsigned to, const void *map, unsigned barrier, const twin_box *box) {
    const twin_transfer load = checked_transfer(map, to, box);
    move_box(&load, POISON);
    twin_barrier_attach_load(barrier, &load);
}

/* The thread issues the load in each block in turn. */
void twin_share_box(unsigned to, const void *map, unsigned barrier, const twin_box *box) {
    twin_block *own = twin_self->block;
    const unsigned base = twin_shared_base();
    for (int rank = 0; rank < 2; rank++) {
        twin_self->block = twin_block_of_rank(rank);
        twin_load_box(to - base + twin_shared_base(), map, barrier - base + twin_shared_base(), box);
    }
    twin_self->block = own;
}

int twin_land_load(const twin_transfer *load) { return move_box(load, LOAD); }

typedef struct {
    int64_t group;
    twin_transfer transfer;
} queued_store;

void twin_store_box(const void *map, unsigned from, const twin_box *box) {
    for (int axis = 0; axis < box->rank; axis++)
        if (box->at[axis] < 0) twin_fault("a tensor store starts at %d on axis %d", box->at[axis], axis);
    queued_store *store = twin_push(&twin_self->stores.items, sizeof *store);
    *store = (queued_store){twin_self->stores.committed, checked_transfer(map, from, box)};
    if (store->transfer.map.rounds_to_tf32) twin_fault("a tensor store through a map of tf32 is not modelled");
}

void twin_commit_stores(void) { twin_self->stores.committed++; }

void twin_wait_for_stores(int pending) {
    for (const queued_store *due; (due = twin_take_due(&twin_self->stores, pending, sizeof *due));)
        move_box(&due->transfer, STORE);
}
