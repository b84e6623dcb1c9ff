/* The checker's encodings and rounding, and the error figure that rests on them. */
#include "check/numbers.h"

#include <math.h>

#include "expect.h"

static double decoded(int32_t type, uint16_t bits) {
    double value;
    check_decode(type, &bits, 1, &value);
    return value;
}

static void test_known_encodings(void) {
    static const struct {
        int32_t type;
        uint16_t bits;
        double value;
    } rows[] = {{CVK_F16, 0x3C00, 1},         {CVK_F16, 0xC500, -5},       {CVK_F16, 0x7BFF, 65504},
                {CVK_F16, 0x0400, 0x1p-14},   {CVK_F16, 0x0001, 0x1p-24},  {CVK_F16, 0xFC00, -INFINITY},
                {CVK_BF16, 0x3F80, 1},        {CVK_BF16, 0xC0A0, -5},      {CVK_BF16, 0x4381, 258},
                {CVK_BF16, 0x0001, 0x1p-133}, {CVK_BF16, 0x7F80, INFINITY}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        EXPECT(decoded(rows[i].type, rows[i].bits) == rows[i].value, "row %zu", i);
    EXPECT(isnan(decoded(CVK_F16, 0xFFFF)) && isnan(decoded(CVK_BF16, 0xFFFF)), "poison is a NaN");
}

static void test_known_roundings(void) {
    static const struct {
        int32_t type;
        double value, rounded;
    } rows[] = {{CVK_F16, 2049, 2048},       {CVK_F16, 2051, 2052},         {CVK_F16, -2049.001, -2050},
                {CVK_F16, 65519.9, 65504},   {CVK_F16, 65520, INFINITY},    {CVK_F16, 0x1p-25, 0},
                {CVK_BF16, 257, 256},        {CVK_BF16, 259, 260},          {CVK_BF16, 257 + 0x1p-30, 258},
                {CVK_F32, 16777217, 0x1p24}, {CVK_F32, 16777219, 16777220}, {CVK_F32, 0.1, 0.1F}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        EXPECT(check_round(rows[i].type, rows[i].value) == rows[i].rounded, "row %zu", i);
}

static bool neighbours_agree(int32_t type, uint16_t bits) {
    double low = decoded(type, bits), high = decoded(type, bits + 1);
    double middle = (low + high) / 2, nudge = (high - low) / 1024;
    uint16_t encoded;
    check_encode(type, &low, 1, &encoded);
    return encoded == bits && check_round(type, low) == low && check_round(type, middle) == (bits & 1 ? high : low) &&
           check_round(type, middle - nudge) == low && check_round(type, middle + nudge) == high &&
           check_rounding_distance(type, middle - nudge, low) == 0 &&
           check_rounding_distance(type, middle + nudge, low) == fabs(nudge) &&
           check_rounding_distance(type, middle - nudge, high) == fabs(nudge);
}

static void test_every_pair_of_neighbours(int32_t type, uint16_t largest) {
    for (uint16_t bits = 0; bits < largest; bits++)
        if (!EXPECT(neighbours_agree(type, bits) && neighbours_agree(type, bits | 0x8000), "type %d, %#x", type, bits))
            return;
}

/* The error is at most 1 just when round(ref - E) <= got <= round(ref + E). */
static void test_distance_matches_the_rule(int32_t type) {
    uint64_t state = 1;
    int32_t accepted = 0, count = 20000;
    for (int32_t i = 0; i < count; i++) {
        double scale = ldexp(1, (int)test_draw(&state, -20, 17));
        double unit = ldexp(scale, -check_format_of(type)->digits) / 997;
        double reference = (i & 1 ? scale : -scale) + unit * (double)test_draw(&state, -4000, 4000);
        double bound = unit * ((double)test_draw(&state, 0, 3000) + 0.3); /* never exactly on a tie */
        double got = check_round(type, reference + unit * (double)test_draw(&state, -6000, 6000));
        bool passes = check_round(type, reference - bound) <= got && got <= check_round(type, reference + bound);
        accepted += passes;
        if (!EXPECT(passes == (check_rounding_distance(type, reference, got) <= bound), "%a, %a", reference, got))
            break;
    }
    EXPECT(accepted > count / 10 && accepted < count * 9 / 10, "both outcomes occur: %d", accepted);
    EXPECT(isinf(check_rounding_distance(type, 1, NAN)), "a NaN is infinitely wrong");
}

int main(void) {
    test_known_encodings();
    test_known_roundings();
    test_every_pair_of_neighbours(CVK_F16, 0x7BFF);
    test_every_pair_of_neighbours(CVK_BF16, 0x7F7F);
    for (int32_t type = CVK_F32; type <= CVK_BF16; type++) test_distance_matches_the_rule(type);
    return test_result();
}
