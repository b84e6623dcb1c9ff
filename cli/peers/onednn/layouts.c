#include "layouts.h"

#include <string.h>

typedef struct {
    int count;
    dnnl_dims_t sizes, strides;
} axes;

static dnnl_data_type_t element_type(int32_t type) {
    switch (type) {
    case CVK_F16: return dnnl_f16;
    case CVK_BF16: return dnnl_bf16;
    case CVK_F64: return dnnl_f64;
    case CVK_I8: return dnnl_s8;
    case CVK_U8: return dnnl_u8;
    case CVK_I32: return dnnl_s32;
    default: return dnnl_f32;
    }
}

/* Makes two axes of one. The outer keeps the stride. */
static void split(axes *a, int axis, int64_t inner_size, int64_t inner_stride) {
    const size_t later_bytes = (size_t)(a->count++ - axis - 1) * sizeof *a->sizes;
    memmove(a->sizes + axis + 2, a->sizes + axis + 1, later_bytes);
    memmove(a->strides + axis + 2, a->strides + axis + 1, later_bytes);
    a->sizes[axis] /= inner_size;
    a->sizes[axis + 1] = inner_size;
    a->strides[axis + 1] = inner_stride;
}

static axes axes_of(const peer_tensor *tensor, int64_t rank, int64_t groups) {
    axes a = {.count = (int)rank + 2};
    memcpy(a.sizes, tensor->sizes, sizeof tensor->sizes);
    memcpy(a.strides, tensor->strides, sizeof tensor->strides);
    if (groups > 1) {
        split(&a, 0, tensor->sizes[0] / groups, tensor->strides[0]);
        a.strides[0] *= a.sizes[1];
    }
    return a;
}

cvk_status make_tagged_layout(const peer_tensor *tensor, int64_t rank, int64_t groups, dnnl_format_tag_t tag,
                              dnnl_memory_desc_t *layout) {
    const axes a = axes_of(tensor, rank, groups);
    return check_dnnl(dnnl_memory_desc_create_with_tag(layout, a.count, a.sizes, element_type(tensor->type), tag),
                      "a tensor's layout");
}

cvk_status make_stated_layout(const peer_tensor *tensor, int64_t rank, int64_t groups, dnnl_memory_desc_t *layout) {
    static const dnnl_format_tag_t by_4[2][3] = {{dnnl_aBc4b, dnnl_aBcd4b, dnnl_aBcde4b},
                                                 {dnnl_abCd4c, dnnl_abCde4c, dnnl_abCdef4c}};
    static const dnnl_format_tag_t by_32[2][3] = {{dnnl_aBc32b, dnnl_aBcd32b, dnnl_aBcde32b},
                                                  {dnnl_abCd32c, dnnl_abCde32c, dnnl_abCdef32c}};
    if (tensor->layout == CVK_NCHW_VECT_C4 || tensor->layout == CVK_NCHW_VECT_C32) {
        PEER_TRY(peer_require_whole_blocks(tensor));
        const dnnl_format_tag_t tag = (tensor->lanes == 4 ? by_4 : by_32)[groups > 1][rank - 1];
        return make_tagged_layout(tensor, rank, groups, tag, layout);
    }
    axes a = axes_of(tensor, rank, groups);
    if (tensor->layout == CVK_GNHWC) split(&a, 1, tensor->lanes, 1);
    return check_dnnl(
        dnnl_memory_desc_create_with_strides(layout, a.count, a.sizes, element_type(tensor->type), a.strides),
        "a tensor's layout");
}
