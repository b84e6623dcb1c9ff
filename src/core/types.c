#include "core/types.h"

#include <stddef.h>

#include "core/arithmetic.h"

static const cvk_type_row types[] = {
    [CVK_F32] = {"f32", 4, CVK_F32, CVK_F32},    [CVK_F16] = {"f16", 2, CVK_F16, CVK_F32},
    [CVK_BF16] = {"bf16", 2, CVK_BF16, CVK_F32}, [CVK_F64] = {"f64", 8, CVK_F64, CVK_F64},
    [CVK_TF32] = {"tf32", 4, CVK_F32, CVK_F32},  [CVK_I8] = {"i8", 1, CVK_I8, CVK_I32},
    [CVK_U8] = {"u8", 1, CVK_U8, CVK_I32},       [CVK_I32] = {"i32", 4, CVK_I32, CVK_I32},
};

const cvk_type_row *cvk_type(int32_t type) { return type >= CVK_F32 && type < CVK_COUNT(types) ? &types[type] : NULL; }
