#include "check/judge.h"

#include <math.h>
#include <string.h>

#include "check/bounds.h"
#include "check/columns.h"
#include "check/numbers.h"
#include "check/result.h"

/* The part of the result's buffer that is in the device's window. */
typedef struct {
    const check_attempt *attempt;
    const check_view *out;
    const check_device *device;
    int64_t begin, end;
    double slack; /* how far a projection's output may be from an integer */
    check_interval range;
} window;

static const uint8_t *address_of(const window *seen, int64_t offset) {
    return seen->device->window + (offset - seen->begin) * seen->out->element_bytes;
}

static double value_at(const window *seen, int64_t offset) {
    double value;
    check_decode(seen->out->type, address_of(seen, offset), 1, &value);
    return value;
}

typedef struct {
    int64_t written_gap, nan, fraction, outside; /* the first offset of each, or CHECK_NOWHERE */
    uint64_t projection;
    check_verdict verdict;
} findings;

static findings nothing(void) {
    return (findings){CHECK_NOWHERE, CHECK_NOWHERE, CHECK_NOWHERE, CHECK_NOWHERE, .verdict = check_no_fault()};
}

static findings merge(findings a, findings b) {
    return (findings){.written_gap = check_min(a.written_gap, b.written_gap),
                      .nan = check_min(a.nan, b.nan),
                      .fraction = check_min(a.fraction, b.fraction),
                      .outside = check_min(a.outside, b.outside),
                      .projection = a.projection + b.projection,
                      .verdict = check_merge_verdicts(a.verdict, b.verdict)};
}

#pragma omp declare reduction(merge:findings : omp_out = merge(omp_out, omp_in)) initializer(omp_priv = nothing())

/* ---- One run of outputs ---- */

static void inspect_gap(const window *seen, const check_walk *run, findings *found) {
    int64_t size = seen->out->element_bytes, bytes = (run->offset - run->gap) * size;
    int64_t intact = check_poisoned_bytes(seen->device, address_of(seen, run->gap), bytes);
    if (intact < bytes) found->written_gap = check_min(found->written_gap, run->gap + intact / size);
}

static CHECK_VECTORISED void find_impossible(const window *seen, const check_walk *run, const double *values,
                                             findings *found) {
    const check_interval range = seen->range;
    int64_t possible = 0;
    for (int64_t i = 0; i < run->count; i++) possible += (values[i] >= range.least) & (values[i] <= range.most);
    for (int64_t i = 0; possible < run->count && i < run->count; i++) {
        if (values[i] >= range.least && values[i] <= range.most) continue;
        int64_t *first = isnan(values[i]) ? &found->nan : &found->outside;
        *first = check_min(*first, run->offset + i);
    }
}

static double nearest_integer(double value) { return (value + CHECK_ROUNDER) - CHECK_ROUNDER; }

/* No output of a projection is over 2^32 units from the zero point. */
static bool is_whole(double units, double slack) {
    int is_near = fabs(units - nearest_integer(units)) <= slack, is_small = fabs(nearest_integer(units)) <= 0x1p32;
    return is_near & is_small; /* without a branch, so that it vectorises */
}

static CHECK_VECTORISED void project(const window *seen, const check_walk *run, double *values, findings *found) {
    const check_data *data = &seen->attempt->trial->data;
    double zero_point = data->of[CHECK_RESIDUAL].zero_point, per_unit = (double)(1 << -data->output_shift);
    double slack = seen->slack;
    int64_t count = run->count, whole = 0;
    for (int64_t i = 0; i < count; i++) {
        values[i] = (values[i] - zero_point) * per_unit;
        whole += is_whole(values[i], slack);
    }
    for (int64_t i = 0; whole < count && i < count; i++) {
        if (is_whole(values[i], slack)) continue;
        if (!isnan(values[i])) found->fraction = check_min(found->fraction, run->offset + i);
        values[i] = 0;
    }
    found->projection += check_project_run(&seen->attempt->trial->projection, run, values);
}

/* Bit for bit, so padding must be +0. */
static void compare_im2col(const window *seen, const check_walk *run, findings *found) {
    double expected[CHECK_LONGEST_RUN];
    _Alignas(double) uint8_t bits[sizeof expected];
    int64_t size = seen->out->element_bytes, i = 0;
    const uint8_t *got = address_of(seen, run->offset);
    check_im2col(seen->attempt->shape, &seen->attempt->trial->data.of[CHECK_A], run, expected);
    check_encode(seen->out->type, expected, run->count, bits);
    if (memcmp(bits, got, run->count * size) == 0) return;
    while (memcmp(bits + i * size, got + i * size, size) == 0) i++;
    check_verdict wrong = {.offset = run->offset + i, .got = value_at(seen, run->offset + i), .expected = expected[i]};
    if (isnan(wrong.got)) found->nan = check_min(found->nan, wrong.offset);
    found->verdict = check_merge_verdicts(found->verdict, wrong);
}

static void compare_col2im(const window *seen, const check_walk *run, const double *values, findings *found) {
    const check_shape *shape = seen->attempt->shape;
    double expected[CHECK_LONGEST_RUN];
    check_probe probes[CHECK_LONGEST_RUN];
    check_col2im(shape, &seen->attempt->trial->data.of[CHECK_A], run, expected);
    for (int64_t i = 0; i < run->count; i++)
        probes[i] = (check_probe){run->offset + i, shape->products, {.value = expected[i], .gain = 1}};
    check_compare(seen->attempt, probes, values, run->count, &found->verdict);
}

static void scan_run(const window *seen, const check_walk *run, findings *found) {
    const check_shape *shape = seen->attempt->shape;
    if (check_only_copies(shape)) {
        compare_im2col(seen, run, found);
        return;
    }
    double values[CHECK_LONGEST_RUN];
    check_decode(seen->out->type, address_of(seen, run->offset), run->count, values);
    find_impossible(seen, run, values, found);
    if (!shape->has_filter) compare_col2im(seen, run, values, found);
    if (seen->attempt->trial->kind == CHECK_PROJECTION) project(seen, run, values, found);
}

/* ---- One window ---- */

/* Every element and every gap. */
static findings scan(const window *seen) {
    findings found = nothing();
#pragma omp parallel for reduction(merge : found) if (seen->end - seen->begin > CHECK_PARALLEL)
    for (int64_t piece = seen->begin; piece < seen->end; piece += CHECK_PIECE) {
        check_walk run = check_walk_start(seen->out, piece, check_min(piece + CHECK_PIECE, seen->end));
        while (check_walk_next(&run)) {
            if (run.gap < run.offset) inspect_gap(seen, &run, &found);
            if (run.count) scan_run(seen, &run, &found);
        }
    }
    return found;
}

static findings compare_probes(const window *seen, const check_probe *probes, int64_t count) {
    findings found = nothing();
#pragma omp parallel for reduction(merge : found) if (count > 2L * CHECK_PIECE)
    for (int64_t first = 0; first < count; first += CHECK_LONGEST_RUN) {
        int64_t length = check_min(CHECK_LONGEST_RUN, count - first);
        const check_probe *some = probes + first;
        double got[CHECK_LONGEST_RUN];
        if (some[length - 1].offset - some->offset == length - 1)
            check_decode(seen->out->type, address_of(seen, some->offset), length, got);
        else
            for (int64_t i = 0; i < length; i++) got[i] = value_at(seen, some[i].offset);
        check_compare(seen->attempt, some, got, length, &found.verdict);
    }
    return found;
}

/* The index of the first probe from `first` on that lies past the window. */
static int64_t probes_end(const window *seen, int64_t first) {
    const check_probes *probes = &seen->attempt->trial->probes;
    if (seen->end == seen->out->length) return probes->count;
    while (first < probes->count && probes->items[first].offset < seen->end) first++;
    return first;
}

static void report(const window *seen, const findings *found) {
    const check_shape *shape = seen->attempt->shape;
    check_result *result = seen->device->result;
    if (found->written_gap != CHECK_NOWHERE)
        check_catch(result, CHECK_GUARDS, "%s was written", check_place_at(shape, CHECK_OUT, found->written_gap).text);
    if (found->nan != CHECK_NOWHERE) {
        check_catch(result, CHECK_GUARDS, "%s is NaN: it was not written, or poisoned memory was read",
                    check_place_at(shape, CHECK_OUT, found->nan).text);
        if (seen->attempt->trial->is_for_peers || seen->attempt->trial->kind == CHECK_REAL) result->error = INFINITY;
    }
    if (found->fraction != CHECK_NOWHERE)
        check_catch(result, CHECK_PROJECTION, "%s is %.9g, expected a small multiple of %g",
                    check_place_at(shape, CHECK_OUT, found->fraction).text, value_at(seen, found->fraction),
                    ldexp(1, seen->attempt->trial->data.output_shift));
    check_report_verdict(seen->attempt, &found->verdict, result);
    if (found->outside != CHECK_NOWHERE && !seen->attempt->subject->is_peer)
        check_catch(result, seen->attempt->trial->kind, "%s is %.9g, and the activation allows %.9g to %.9g",
                    check_place_at(shape, CHECK_OUT, found->outside).text, value_at(seen, found->outside),
                    seen->range.least, seen->range.most);
}

/* ---- The whole result ---- */

static void compare_projection(const check_attempt *attempt, const findings *total, check_result *result) {
    const check_trial *trial = attempt->trial;
    uint64_t mask = check_result_wraps(attempt->shape) ? UINT32_MAX : UINT64_MAX;
    unsigned long long got = total->projection & mask;
    unsigned long long expected = trial->projection.expected & mask;
    if (total->nan != CHECK_NOWHERE || got != expected)
        check_catch(result, CHECK_PROJECTION, "the weighted sum of all outputs is %#llx, expected %#llx", got,
                    expected);
}

bool check_judge(const check_device *device, const check_attempt *attempt, const uint8_t *out) {
    const check_trial *trial = attempt->trial;
    window seen = {.attempt = attempt, .out = check_view_of(attempt->shape, CHECK_OUT), .device = device};
    seen.slack = check_projection_slack(attempt->shape, &trial->data, attempt->subject);
    seen.range = check_output_range(attempt->shape, &trial->data);
    int64_t size = seen.out->element_bytes, probe = 0;
    findings total = nothing();
    for (; seen.begin < seen.out->length; seen.begin = seen.end) {
        seen.end = check_min(seen.begin + device->window_bytes / size, seen.out->length);
        if (!check_download(device, out + seen.begin * size, (seen.end - seen.begin) * size)) return false;
        findings found = scan(&seen);
        int64_t next = probes_end(&seen, probe);
        if (next > probe) found = merge(found, compare_probes(&seen, trial->probes.items + probe, next - probe));
        probe = next;
        report(&seen, &found);
        total = merge(total, found);
    }
    if (trial->kind == CHECK_PROJECTION) compare_projection(attempt, &total, device->result);
    return true;
}
