/* wgmma with both operands in shared memory. Each warp of a group computes its own 16 rows. */
#include <string.h>

#include "machine/machine.h"

typedef struct {
    int64_t group;
    twin_product product;
    void *sums[TWIN_LANES];
} queued_product;

/* A descriptor's address and strides count units of 16 bytes. */
static unsigned bytes_at(uint64_t descriptor, int first_bit) { return (descriptor >> first_bit & 0x3FFF) << 4; }

static void read_row(uint64_t descriptor, unsigned row, twin_line *line) {
    const unsigned code = descriptor >> 62, span = code ? 256 >> code : 0;
    const unsigned next_piece = span ? 16 : bytes_at(descriptor, 16), next_rows = bytes_at(descriptor, 32);
    const unsigned own_block = twin_shared_base() & ~0x3FFFFU;
    unsigned address = own_block + bytes_at(descriptor, 0) + row / 8 * next_rows + row % 8 * (span ? span : 16);
    for (int byte = 0; byte < TWIN_LINE_BYTES; byte += 16, address += next_piece)
        memcpy(line->bytes + byte, twin_shared(twin_swizzled(address, span), 16), 16);
}

/* MN-major: a line of shared memory holds one k of several rows, and the next of those lie a whole box on. */
static void read_across(uint64_t descriptor, unsigned row, twin_line *line) {
    const unsigned code = descriptor >> 62, span = 256 >> code, byte = 2 * row;
    if (!code) twin_fault("an unswizzled MN-major operand is not modelled");
    const unsigned start =
        (twin_shared_base() & ~0x3FFFFU) + bytes_at(descriptor, 0) + byte / span * bytes_at(descriptor, 16);
    for (unsigned k = 0; k < TWIN_LINE_BYTES / 2; k++) {
        const unsigned address = start + k / 8 * bytes_at(descriptor, 32) + k % 8 * span + byte % span;
        memcpy(&line->halves[k], twin_shared(twin_swizzled(address, span), 2), 2);
    }
}

static void multiply(const queued_product *queued) {
    const twin_product *product = &queued->product;
    const int first_row = twin_self->index / TWIN_LANES % 4 * 16;
    twin_rows a;
    twin_line line;
    for (int row = 0; row < 16; row++) {
        (product->a_across ? read_across : read_row)(product->a, first_row + row, &line);
        twin_set_row(&a, row, product->a_type, &line);
    }
    for (int lane = 0; lane < TWIN_LANES && !product->add; lane++)
        memset(queued->sums[lane], 0, product->columns / 2 * sizeof(float));
    for (int column = 0; column < product->columns; column++) {
        (product->b_across ? read_across : read_row)(product->b, column, &line);
        twin_add_column(queued->sums, &a, column, product->b_type, &line);
    }
}

typedef struct {
    void *sums;
    const twin_product *product;
} wgmma_operands;

static void check_shape(const twin_product *product) {
    const int bytes = twin_type_bytes(product->a_type), columns = product->columns;
    if (columns % (bytes == 1 && columns > 24 ? 16 : 8) || columns > 256)
        twin_fault("no wgmma of %d-bit operands is %d wide", 8 * bytes, columns);
    if (bytes != 2 && (product->a_across || product->b_across))
        twin_fault("%d-bit operands of wgmma cannot lie across", 8 * bytes);
}

static void start(void *const *lanes) {
    twin_warp *warp = twin_self->warp;
    const twin_product *product = ((const wgmma_operands *)lanes[0])->product;
    if (!warp->wgmma_fenced) twin_fault("wgmma before any wgmma_fence");
    check_shape(product);
    if ((product->a | product->b) >> 49 & 7) twin_fault("a descriptor's base offset is not modelled");
    if ((twin_self->index | 127) >= twin_running.grid->threads) twin_fault("wgmma outside a whole warpgroup");

    queued_product *queued = twin_push(&warp->products.items, sizeof *queued);
    queued->group = warp->products.committed;
    queued->product = *product;
    for (int lane = 0; lane < TWIN_LANES; lane++) {
        const wgmma_operands *own = lanes[lane];
        if (own->product->a != product->a || own->product->b != product->b || own->product->add != product->add)
            twin_fault("lanes 0 and %d give wgmma different operands", lane);
        queued->sums[lane] = own->sums;
    }
}

static void fence(void *const *lanes) {
    (void)lanes;
    twin_self->warp->wgmma_fenced = true;
}

static void commit(void *const *lanes) {
    (void)lanes;
    twin_self->warp->products.committed++;
}

static void finish(void *const *lanes) {
    const int pending = *(const int *)lanes[0];
    for (const queued_product *due; (due = twin_take_due(&twin_self->warp->products, pending, sizeof *due));)
        multiply(due);
}

void twin_wgmma_fence(void) { twin_as_warp("wgmma_fence", fence, NULL); }
void twin_wgmma_commit(void) { twin_as_warp("wgmma_commit", commit, NULL); }
void twin_wgmma_wait(int pending) { twin_as_warp("wgmma_wait", finish, &pending); }

void twin_wgmma(void *sums, const twin_product *product) {
    twin_as_warp("wgmma", start, &(wgmma_operands){sums, product});
}
