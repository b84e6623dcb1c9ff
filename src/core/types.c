#include "core/types.h"

#include <stddef.h>

#include "core/arithmetic.h"

static const cvk_type_row types[] = {
    [CVK_F32] = {"f32", 4},
    [CVK_F16] = {"f16", 2},
    [CVK_BF16] = {"bf16", 2},
};

const cvk_type_row *cvk_type(int32_t type) { return type >= CVK_F32 && type < CVK_COUNT(types) ? &types[type] : NULL; }
