#include "cuda/choice/tiled_map.h"

#include "core/arithmetic.h"

enum { RANK = 5, ELEMENT_BYTES = 2, ALIGNMENT = 16, LONGEST_AXIS = 1 << 28 };
static const int64_t stride_limit = INT64_C(1) << 38; /* elements */

typedef struct {
    int64_t size, stride;
} map_axis;

static map_axis axis_of(cvk_image image, bool planar, int index) {
    if (index == planar) return (map_axis){image.channels, image.view->channel};
    if (index == RANK - 1) return (map_axis){image.n, image.view->outer};
    const int axis = index < 2 ? CVK_W : CVK_AXES - index;
    return (map_axis){image.sizes[axis], image.view->axis[axis]};
}

bool cvk_can_map_image(cvk_image image, bool planar) {
    bool fits = image.view->place.alignment >= ALIGNMENT;
    for (int i = 0; i < RANK; i++) {
        const map_axis axis = axis_of(image, planar, i);
        const bool steps =
            axis.stride > 0 && axis.stride < stride_limit && axis.stride % (ALIGNMENT / ELEMENT_BYTES) == 0;
        fits &= axis.size < LONGEST_AXIS && (i ? steps || axis.size == 1 : axis.stride == 1);
    }
    return fits;
}

cvk_map_layout cvk_map_image(cvk_image image, bool planar) {
    cvk_map_layout map = {.rank = RANK, .type = image.view->place.type};
    for (int i = 0; i < RANK; i++) {
        const map_axis axis = axis_of(image, planar, i);
        map.sizes[i] = axis.size;
        map.box[i] = map.steps[i] = 1;
        if (i) map.strides[i - 1] = axis.size > 1 ? axis.stride * ELEMENT_BYTES : ALIGNMENT;
    }
    return map;
}
