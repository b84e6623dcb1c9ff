/* A phase's taps are found by modular arithmetic. Here they are found by trying each. */
#include "core/phases.h"

#include <inttypes.h>

#include "expect.h"

static cvk_axis_phase try_each_tap(const cvk_conv *conv, int64_t residue) {
    cvk_axis_phase found = {0};
    for (int64_t tap = 0; tap < conv->taps[CVK_W]; tap++) {
        const int64_t pad = conv->pad[CVK_W] - residue - tap * conv->dilation[CVK_W];
        if (pad % conv->upsample[CVK_W] || found.taps++) continue;
        found.first_tap = tap;
        found.pad = pad / conv->upsample[CVK_W];
    }
    return found;
}

int main(void) {
    uint64_t state = 1;
    for (int i = 0; i < 20000; i++) {
        const int64_t scale = i % 2 ? 1 : 1LL << 24;
        cvk_conv conv = {0};
        conv.output[CVK_W] = conv.upsample[CVK_W] = test_draw(&state, 1, 24 * scale) * test_draw(&state, 1, scale);
        conv.dilation[CVK_W] = test_draw(&state, 1, 24 * scale) * test_draw(&state, 1, scale);
        conv.taps[CVK_W] = test_draw(&state, 1, 30);
        const int64_t residue = test_draw(&state, 0, conv.upsample[CVK_W] - 1);
        /* Large ones would seldom have a tap by chance. */
        conv.pad[CVK_W] = i % 2 ? test_draw(&state, -40, 40)
                                : residue + test_draw(&state, 0, 40) * conv.dilation[CVK_W] +
                                      test_draw(&state, -3, 3) * conv.upsample[CVK_W];
        const cvk_axis_phase got = cvk_phase_on_axis(&conv, CVK_W, residue), expected = try_each_tap(&conv, residue);
        EXPECT(got.taps == expected.taps && got.first_tap == expected.first_tap && got.pad == expected.pad,
               "draw %d: %" PRId64 " taps from %" PRId64 ", for %" PRId64 " from %" PRId64, i, got.taps, got.first_tap,
               expected.taps, expected.first_tap);
    }
    return test_result();
}
