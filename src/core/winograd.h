/* The matrices of Winograd's F(2, 3) and F(4, 3), on the points 0, 1, -1, 2, -2 and infinity. Along one axis, a tile's
 * outputs are OUTPUT (FILTER w . INPUT x), where the dot multiplies point by point. They stand in a header so that
 * kernels can fold them in. */
#ifndef CVK_CORE_WINOGRAD_H
#define CVK_CORE_WINOGRAD_H

#include <stdbool.h>
#include <stdint.h>

enum { CVK_WINOGRAD_TAPS = 3, CVK_MOST_POINTS = 6 };

typedef enum {
    CVK_IDENTITY_MATRIX, /* 1 x 1, for an axis that is not transformed */
    CVK_F2_INPUT,
    CVK_F2_FILTER,
    CVK_F2_OUTPUT,
    CVK_F4_INPUT,
    CVK_F4_FILTER,
    CVK_F4_OUTPUT
} cvk_matrix_name;

static const struct {
    int32_t rows, columns;
    double at[CVK_MOST_POINTS][CVK_MOST_POINTS];
} cvk_matrices[] = {
    [CVK_IDENTITY_MATRIX] = {1, 1, {{1}}},
    [CVK_F2_INPUT] = {4, 4, {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}},
    [CVK_F2_FILTER] = {4, 3, {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}},
    [CVK_F2_OUTPUT] = {2, 4, {{1, 1, 1, 0}, {0, 1, -1, -1}}},
    [CVK_F4_INPUT] = {6,
                      6,
                      {{4, 0, -5, 0, 1, 0},
                       {0, -4, -4, 1, 1, 0},
                       {0, 4, -4, -1, 1, 0},
                       {0, -2, -1, 2, 1, 0},
                       {0, 2, -1, -2, 1, 0},
                       {0, 4, 0, -5, 0, 1}}},
    [CVK_F4_FILTER] = {6,
                       3,
                       {{1.0 / 4, 0, 0},
                        {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                        {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                        {1.0 / 24, 1.0 / 12, 1.0 / 6},
                        {1.0 / 24, -1.0 / 12, 1.0 / 6},
                        {0, 0, 1}}},
    [CVK_F4_OUTPUT] = {4, 6, {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}},
};

/* The filter's gradient takes dy through the transposed OUTPUT, and its result through the transposed FILTER. */
typedef struct {
    cvk_matrix_name matrix;
    bool transposed;
} cvk_map;

static inline int32_t cvk_map_rows(cvk_map map) {
    return map.transposed ? cvk_matrices[map.matrix].columns : cvk_matrices[map.matrix].rows;
}

static inline int32_t cvk_map_columns(cvk_map map) { return cvk_map_rows((cvk_map){map.matrix, !map.transposed}); }

static inline double cvk_map_at(cvk_map map, int32_t row, int32_t column) {
    return map.transposed ? cvk_matrices[map.matrix].at[column][row] : cvk_matrices[map.matrix].at[row][column];
}

#endif
