/* ldmatrix, stmatrix and mma.sync. In an 8x8 matrix of 16-bit values, lane i holds word i % 4 of row i / 4. */
#include "machine/machine.h"

enum { ROW_BYTES = 16 };

typedef struct {
    unsigned *words;
    unsigned *row; /* the lane names row lane % 8 of matrix lane / 8 */
} matrices_operands;

static unsigned *holder(void *const *lanes, int naming_lane, int word) {
    return &((matrices_operands *)lanes[naming_lane % 8 * 4 + word])->words[naming_lane / 8];
}

static void load_matrices(void *const *lanes) {
    for (int lane = 0; lane < TWIN_LANES; lane++)
        for (int i = 0; i < 4; i++) *holder(lanes, lane, i) = ((matrices_operands *)lanes[lane])->row[i];
}

/* Lane i then holds rows 2 (i % 4) and the next of column i / 4. */
static void load_transposed(void *const *lanes) {
    for (int lane = 0; lane < TWIN_LANES; lane++)
        for (int matrix = 0; matrix < 4; matrix++) {
            unsigned word = 0;
            for (int half = 0; half < 2; half++) {
                const unsigned *row = ((matrices_operands *)lanes[matrix * 8 + lane % 4 * 2 + half])->row;
                word |= (row[lane / 8] >> lane / 4 % 2 * 16 & 0xFFFF) << half * 16;
            }
            ((matrices_operands *)lanes[lane])->words[matrix] = word;
        }
}

static void store_matrices(void *const *lanes) {
    for (int lane = 0; lane < TWIN_LANES; lane++)
        for (int i = 0; i < 4; i++) ((matrices_operands *)lanes[lane])->row[i] = *holder(lanes, lane, i);
}

void twin_load_matrices(unsigned *words, unsigned row) {
    twin_as_warp("ldmatrix", load_matrices, &(matrices_operands){words, twin_shared(row, ROW_BYTES)});
}

void twin_load_transposed(unsigned *words, unsigned row) {
    twin_as_warp("ldmatrix.trans", load_transposed, &(matrices_operands){words, twin_shared(row, ROW_BYTES)});
}

void twin_store_matrices(unsigned row, const unsigned *words) {
    twin_as_warp("stmatrix", store_matrices, &(matrices_operands){(unsigned *)words, twin_shared(row, ROW_BYTES)});
}

/* The card truncates where this rounds, so their last bits differ. */
void twin_add_column(float *const *sums, const twin_rows *a, int column, const float b[TWIN_DEPTH]) {
    typedef float rows __attribute__((vector_size(sizeof *a->at), aligned(sizeof(float))));
    rows products = {0};
    for (int k = 0; k < TWIN_DEPTH; k++) products += *(const rows *)a->at[k] * b[k];
    for (int row = 0; row < 16; row++)
        sums[row % 8 * 4 + column % 8 / 2][column / 8 * 4 + row / 8 * 2 + column % 2] += products[row];
}

typedef struct {
    twin_type type;
    float *sums;
    const unsigned *a, *b;
} mma_operands;

static void mma(void *const *lanes) {
    twin_rows a;
    float b[8][TWIN_DEPTH], *sums[TWIN_LANES];
    for (int lane = 0; lane < TWIN_LANES; lane++) {
        const mma_operands *own = lanes[lane];
        const int line = lane / 4, k = lane % 4 * 2;
        float values[8];
        twin_widen_many(own->type, values, own->a, 8);
        for (int i = 0; i < 8; i++) a.at[i / 4 * 8 + k + i % 2][i / 2 % 2 * 8 + line] = values[i];
        twin_widen_many(own->type, values, own->b, 4);
        for (int i = 0; i < 4; i++) b[line][i / 2 * 8 + k + i % 2] = values[i];
        sums[lane] = own->sums;
    }
    for (int column = 0; column < 8; column++) twin_add_column(sums, &a, column, b[column]);
}

void twin_mma(twin_type type, float *sums, const unsigned *a, const unsigned *b) {
    twin_as_warp("mma.sync", mma, &(mma_operands){type, sums, a, b});
}
