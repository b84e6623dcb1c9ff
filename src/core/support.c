/* Which types and layouts go together. */
#include "core/error.h"
#include "core/problem.h"
#include "core/types.h"

static cvk_status check_matrix(const cvk_problem *p) {
    if (cvk_type(p->x.type)->stored != cvk_type(p->y.type)->stored)
        return CVK_FAIL(CVK_UNSUPPORTED, "the matrix is %s, and has to have the image's type, %s",
                        cvk_type(p->y.type)->name, cvk_type(p->x.type)->name);
    if (p->y.layout == CVK_NHWC || p->y.layout == CVK_GNHWC || p->y.layout == CVK_NCHW) return CVK_OK;
    return CVK_FAIL(CVK_UNSUPPORTED, "the matrix's layout has to be NHWC, GNHWC or NCHW");
}

cvk_status cvk_check_support(const cvk_problem *p) {
    if (cvk_moves_windows(p->operation)) return check_matrix(p);
    const int32_t x = cvk_sum_type(p->x.type), w = cvk_sum_type(p->w.type), y = cvk_sum_type(p->y.type);
    if (p->operation != CVK_FORWARD && (x == CVK_I32 || w == CVK_I32 || y == CVK_I32))
        return CVK_FAIL(CVK_UNSUPPORTED, "integer types have the forward pass only");
    if (x != w || (x != y && !(x == CVK_I32 && y == CVK_F32)))
        return CVK_FAIL(CVK_UNSUPPORTED, "the types %s/%s/%s do not go together: %s", cvk_type(p->x.type)->name,
                        cvk_type(p->w.type)->name, cvk_type(p->y.type)->name,
                        x == CVK_F64 || w == CVK_F64 || y == CVK_F64
                            ? "f64 mixes with no other type"
                            : "an integer operand or result needs both operands to be integers");
    if (p->features & CVK_BIAS_GRADIENT && cvk_sum_type(p->bias_type) != y)
        return CVK_FAIL(CVK_UNSUPPORTED, "a bias gradient of %s cannot be summed from %s", cvk_type(p->bias_type)->name,
                        cvk_type(p->y.type)->name);
    const bool bias_fits = x == CVK_I32 ? p->bias_type == CVK_I32 || cvk_sum_type(p->bias_type) == CVK_F32
                                        : cvk_sum_type(p->bias_type) == x;
    if (p->features & CVK_BIAS && !bias_fits)
        return CVK_FAIL(CVK_UNSUPPORTED, "a bias of %s cannot be added to sums of %s", cvk_type(p->bias_type)->name,
                        cvk_type(x)->name);
    if (p->features & CVK_X_ZERO_POINT && x != CVK_I32)
        return CVK_FAIL(CVK_UNSUPPORTED, "zero points need integer operands");
    if (p->features & CVK_Y_ZERO_POINT && y != CVK_I32)
        return CVK_FAIL(CVK_UNSUPPORTED, "y's zero point needs an integer y");
    return CVK_OK;
}
