/* Today's header keeps every offset and value of release 0.1, on 64-bit machines. Add lines, and change none. */
#include <stddef.h>

#include "convkit.h"

#define PIN(condition) _Static_assert(condition, #condition)
#define SIZE(type, bytes) PIN(sizeof(type) >= (bytes))
#define FIXED_SIZE(type, bytes) PIN(sizeof(type) == (bytes)) /* of a struct within another */
#define FIELD(type, name, offset, bytes) PIN(offsetof(type, name) == (offset) && sizeof(((type *)0)->name) == (bytes))

FIXED_SIZE(cvk_tensor, 48);
FIELD(cvk_tensor, type, 0, 4);
FIELD(cvk_tensor, layout, 4, 4);
FIELD(cvk_tensor, strides, 8, 40);

SIZE(cvk_problem, 368);
FIELD(cvk_problem, size, 0, 4);
FIELD(cvk_problem, operation, 4, 4);
FIELD(cvk_problem, rank, 8, 8);
FIELD(cvk_problem, n, 16, 8);
FIELD(cvk_problem, c, 24, 8);
FIELD(cvk_problem, k, 32, 8);
FIELD(cvk_problem, groups, 40, 8);
FIELD(cvk_problem, input, 48, 24);
FIELD(cvk_problem, filter, 72, 24);
FIELD(cvk_problem, stride, 96, 24);
FIELD(cvk_problem, dilation, 120, 24);
FIELD(cvk_problem, pad_begin, 144, 24);
FIELD(cvk_problem, pad_end, 168, 24);
FIELD(cvk_problem, x, 192, 48);
FIELD(cvk_problem, w, 240, 48);
FIELD(cvk_problem, y, 288, 48);
FIELD(cvk_problem, features, 336, 4);
FIELD(cvk_problem, bias_type, 340, 4);
FIELD(cvk_problem, activation, 344, 4);
FIELD(cvk_problem, reserved, 348, 4);
FIELD(cvk_problem, clamp, 352, 16);

SIZE(cvk_context_options, 24);
FIELD(cvk_context_options, size, 0, 4);
FIELD(cvk_context_options, threads, 4, 4);
FIELD(cvk_context_options, device, 8, 8);
FIELD(cvk_context_options, cache_dir, 16, 8);

SIZE(cvk_context_info, 80);
FIELD(cvk_context_info, size, 0, 4);
FIELD(cvk_context_info, threads, 4, 4);
FIELD(cvk_context_info, device, 8, 8);
FIELD(cvk_context_info, model, 16, 8);
FIELD(cvk_context_info, driver, 24, 8);
FIELD(cvk_context_info, cache_dir, 32, 8);
FIELD(cvk_context_info, note, 40, 8);
FIELD(cvk_context_info, memory_bytes, 48, 8);
FIELD(cvk_context_info, l2_bytes, 56, 8);
FIELD(cvk_context_info, is_gpu, 64, 4);
FIELD(cvk_context_info, ordinal, 68, 4);
FIELD(cvk_context_info, tuning_file, 72, 8);

SIZE(cvk_plan_options, 40);
FIELD(cvk_plan_options, size, 0, 4);
FIELD(cvk_plan_options, flags, 4, 4);
FIELD(cvk_plan_options, workspace_limit, 8, 8);
FIELD(cvk_plan_options, algorithm, 16, 8);
FIELD(cvk_plan_options, kernel, 24, 8);
FIELD(cvk_plan_options, recipe, 32, 8);

SIZE(cvk_plan_info, 96);
FIELD(cvk_plan_info, size, 0, 4);
FIELD(cvk_plan_info, traits, 4, 4);
FIELD(cvk_plan_info, workspace_bytes, 8, 8);
FIELD(cvk_plan_info, packed_filter_bytes, 16, 8);
FIELD(cvk_plan_info, algorithm, 24, 8);
FIELD(cvk_plan_info, kernel, 32, 8);
FIELD(cvk_plan_info, recipe, 40, 8);
FIELD(cvk_plan_info, estimated_seconds, 48, 8);
FIELD(cvk_plan_info, transform_length, 56, 24);
FIELD(cvk_plan_info, measured_seconds, 80, 8);
FIELD(cvk_plan_info, origin, 88, 4);
FIELD(cvk_plan_info, store_error, 92, 4);

SIZE(cvk_args, 120);
FIELD(cvk_args, size, 0, 4);
FIELD(cvk_args, reserved, 4, 4);
FIELD(cvk_args, stream, 8, 8);
FIELD(cvk_args, a, 16, 8);
FIELD(cvk_args, b, 24, 8);
FIELD(cvk_args, out, 32, 8);
FIELD(cvk_args, workspace, 40, 8);
FIELD(cvk_args, workspace_bytes, 48, 8);
FIELD(cvk_args, bias_gradient, 56, 8);
FIELD(cvk_args, scale, 64, 8);
FIELD(cvk_args, residual_scale, 72, 8);
FIELD(cvk_args, output_scale, 80, 8);
FIELD(cvk_args, bias, 88, 8);
FIELD(cvk_args, channel_scales, 96, 8);
FIELD(cvk_args, residual, 104, 8);
FIELD(cvk_args, x_zero_point, 112, 4);
FIELD(cvk_args, y_zero_point, 116, 4);

SIZE(cvk_timing, 40);
FIELD(cvk_timing, size, 0, 4);
FIELD(cvk_timing, buffer_sets, 4, 4);
FIELD(cvk_timing, launch, 8, 8);
FIELD(cvk_timing, user, 16, 8);
FIELD(cvk_timing, seconds, 24, 8);
FIELD(cvk_timing, spread, 32, 8);

SIZE(cvk_roofline, 32);
FIELD(cvk_roofline, size, 0, 4);
FIELD(cvk_roofline, buffer_sets, 4, 4);
FIELD(cvk_roofline, flops, 8, 8);
FIELD(cvk_roofline, bytes, 16, 8);
FIELD(cvk_roofline, floor_seconds, 24, 8);

PIN(CVK_OK == 0 && CVK_INVALID == 1 && CVK_UNSUPPORTED == 2 && CVK_NO_MEMORY == 3 && CVK_NO_DEVICE == 4 &&
    CVK_FAILED == 5);
PIN(CVK_FORWARD == 0 && CVK_BACKWARD_DATA == 1 && CVK_BACKWARD_FILTER == 2 && CVK_IM2COL == 3 && CVK_COL2IM == 4);
PIN(CVK_BIAS_GRADIENT == 1 && CVK_ACCUMULATE == 2);
PIN(CVK_SCALE == 4 && CVK_CHANNEL_SCALES == 8 && CVK_BIAS == 16 && CVK_RESIDUAL == 32 && CVK_RESIDUAL_SCALE == 64 &&
    CVK_OUTPUT_SCALE == 128 && CVK_X_ZERO_POINT == 256 && CVK_Y_ZERO_POINT == 512 && CVK_FILTER_PER_SAMPLE == 1024);
PIN(CVK_IDENTITY == 0 && CVK_RELU == 1 && CVK_CLAMP == 2 && CVK_HSWISH == 3 && CVK_SILU == 4 && CVK_GELU == 5);
PIN(CVK_F32 == 1 && CVK_F16 == 2 && CVK_BF16 == 3 && CVK_F64 == 4 && CVK_TF32 == 5 && CVK_I8 == 6 && CVK_U8 == 7 &&
    CVK_I32 == 8);
PIN(CVK_NHWC == 1 && CVK_NCHW == 2 && CVK_STRIDED == 3 && CVK_NCHW_VECT_C4 == 4 && CVK_NCHW_VECT_C32 == 5 &&
    CVK_GNHWC == 6);
PIN(CVK_MEASURE == 1 && CVK_PACKED_FILTER == 2 && CVK_NO_WORKSPACE == 4 && CVK_UNALIGNED == 8 &&
    CVK_ALLOW_ATOMICS == 16 && CVK_NO_TRANSFORMS == 32 && CVK_IGNORE_STORED == 64);
PIN(CVK_DETERMINISTIC == 1 && CVK_USES_MATRIX_UNITS == 2 && CVK_USES_WINOGRAD == 4 && CVK_USES_FFT == 8);
PIN(CVK_ESTIMATED == 0 && CVK_MEASURED == 1 && CVK_STORED == 2);
