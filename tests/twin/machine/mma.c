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

static void transpose_matrix(void *const *lanes) {
    unsigned given[TWIN_LANES];
    for (int lane = 0; lane < TWIN_LANES; lane++) given[lane] = *(unsigned *)lanes[lane];
    for (int lane = 0; lane < TWIN_LANES; lane++) {
        const unsigned *column = &given[lane % 4 * 8 + lane / 8], shift = lane / 4 % 2 * 16;
        *(unsigned *)lanes[lane] = (column[0] >> shift & 0xFFFF) | column[4] >> shift << 16;
    }
}

unsigned twin_transpose_matrix(unsigned word) {
    twin_as_warp("movmatrix", transpose_matrix, &word);
    return word;
}

void twin_set_row(twin_rows *a, int row, twin_type type, const twin_line *line) {
    float values[TWIN_LINE_BYTES];
    const int depth = twin_widen_line(type, line, values);
    for (int k = 0; k < depth; k++) a->at[k][row] = values[k];
}

/* The card truncates where this rounds, so their last bits differ. 32 products of bytes add up exactly in a float. */
void twin_add_column(void *const *sums, const twin_rows *a, int column, twin_type type, const twin_line *b) {
    typedef float four __attribute__((vector_size(16), aligned(sizeof(float))));
    float values[TWIN_LINE_BYTES];
    const int depth = twin_widen_line(type, b, values);
    four products[4] = {0};
    for (int k = 0; k < depth; k++)
        for (int i = 0; i < 4; i++) products[i] += ((const four *)a->at[k])[i] * values[k];
#pragma GCC unroll 16
    for (int row = 0; row < 16; row++) {
        void *own = sums[row % 8 * 4 + column % 8 / 2];
        const int index = column / 8 * 4 + row / 8 * 2 + column % 2;
        if (twin_type_bytes(type) == 1)
            ((uint32_t *)own)[index] += (int32_t)products[row / 4][row % 4];
        else
            ((float *)own)[index] += products[row / 4][row % 4];
    }
}

typedef struct {
    twin_type a_type, b_type;
    void *sums;
    const unsigned *a, *b;
} mma_operands;

/* For every type, a is four of the 8x8 matrices, down and then along k, and b is two along k. */
static void mma(void *const *lanes) {
    twin_line rows[16], columns[8];
    void *sums[TWIN_LANES];
    for (int lane = 0; lane < TWIN_LANES; lane++) {
        const mma_operands *own = lanes[lane];
        for (int i = 0; i < 4; i++) rows[i % 2 * 8 + lane / 4].words[i / 2 * 4 + lane % 4] = own->a[i];
        for (int i = 0; i < 2; i++) columns[lane / 4].words[i * 4 + lane % 4] = own->b[i];
        sums[lane] = own->sums;
    }
    const mma_operands *first = lanes[0];
    twin_rows a;
    for (int row = 0; row < 16; row++) twin_set_row(&a, row, first->a_type, &rows[row]);
    for (int column = 0; column < 8; column++) twin_add_column(sums, &a, column, first->b_type, &columns[column]);
}

void twin_mma(twin_type a_type, twin_type b_type, void *sums, const unsigned *a, const unsigned *b) {
    twin_as_warp("mma.sync", mma, &(mma_operands){a_type, b_type, sums, a, b});
}
