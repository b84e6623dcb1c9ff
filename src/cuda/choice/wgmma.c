#include "cuda/choice/wgmma.h"

#include "core/types.h"

static const char *ptx_name(int32_t type) { return type == CVK_I8 ? "s8" : cvk_type(type)->name; }

void cvk_define_wgmma(cvk_program *program, int32_t a_type, int32_t b_type, int32_t width) {
    const int sums = width / 2, bytes = (int)cvk_type_bytes(a_type);
    cvk_program_append(program,
                       "#define WGMMA_TEXT \"{ .reg .pred add; setp.ne.b32 add, %%%d, 0; "
                       "wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s {%%0",
                       sums + 2, width, 32 / bytes, bytes == 1 ? "s32" : "f32", ptx_name(a_type), ptx_name(b_type));
    for (int i = 1; i < sums; i++) cvk_program_append(program, ",%%%d", i);
    cvk_program_append(program, "}, %%%d, %%%d, add%s", sums, sums + 1, bytes == 1 ? "" : ", 1, 1");
    if (bytes == 2) cvk_program_append(program, ", %%%d, %%%d", sums + 3, sums + 4);
    cvk_program_append(program, "; }\"\n#define WGMMA_SUMS(d) ");
    for (int i = 0; i < sums; i++)
        cvk_program_append(program, "\"+%c\"(d[%d])%c", bytes == 1 ? 'r' : 'f', i, i + 1 < sums ? ',' : '\n');
}
