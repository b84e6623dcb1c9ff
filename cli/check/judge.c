#include "check/judge.h"

#include <math.h>

#include "check/bounds.h"
#include "check/numbers.h"
#include "check/result.h"

#define NOWHERE INT64_MAX

/* The part of the result's buffer that is in the device's window. */
typedef struct {
    const check_shape *shape;
    const check_view *out;
    const check_trial *trial;
    const check_subject *subject;
    const uint8_t *host;
    int64_t begin, end;
    check_result *result;
} window;

static const uint8_t *address_of(const window *seen, int64_t offset) {
    return seen->host + (offset - seen->begin) * seen->out->element_bytes;
}

static float value_at(const window *seen, int64_t offset) {
    float value;
    check_decode(seen->out->type, address_of(seen, offset), 1, &value);
    return value;
}

/* ---- Every element and every gap ---- */

typedef struct {
    int64_t written_gap, nan, fraction; /* the first offset of each, or NOWHERE */
    uint64_t projection;
} findings;

static findings nothing(void) { return (findings){.written_gap = NOWHERE, .nan = NOWHERE, .fraction = NOWHERE}; }

static findings merge(findings a, findings b) {
    return (findings){.written_gap = check_min(a.written_gap, b.written_gap),
                      .nan = check_min(a.nan, b.nan),
                      .fraction = check_min(a.fraction, b.fraction),
                      .projection = a.projection + b.projection};
}

#pragma omp declare reduction(merge:findings : omp_out = merge(omp_out, omp_in)) initializer(omp_priv = nothing())

static bool is_nan(float value) { return value != value; }

/* Adding 2^23 rounds a smaller magnitude to an integer. No sum of a projection's data is larger. */
static bool is_not_small_integer(float value) {
    float magnitude = fabsf(value), shifted = magnitude + 0x1p23F;
    return (shifted - 0x1p23F != magnitude) | (magnitude >= 0x1p23F);
}

/* Lowers *first to the offset of the run's first match, if it has one. The first loop has no exit, so it vectorises. */
static inline bool find(bool (*matches)(float), const check_walk *run, const float *values, int64_t *first) {
    int32_t any = 0;
    for (int64_t i = 0; i < run->count; i++) any |= matches(values[i]);
    for (int64_t i = 0; any && i < run->count; i++)
        if (matches(values[i])) *first = check_min(*first, run->offset + i);
    return any;
}

static findings scan_piece(const window *seen, int64_t begin, int64_t end) {
    findings found = nothing();
    float values[CHECK_LONGEST_RUN];
    int64_t size = seen->out->element_bytes;
    for (check_walk run = check_walk_start(seen->out, begin, end); check_walk_next(&run);) {
        if (run.gap < run.offset) {
            int64_t intact = check_poisoned_bytes(address_of(seen, run.gap), (run.offset - run.gap) * size) / size;
            if (run.gap + intact < run.offset) found.written_gap = check_min(found.written_gap, run.gap + intact);
        }
        check_decode(seen->out->type, address_of(seen, run.offset), run.count, values);
        if (find(is_nan, &run, values, &found.nan) || seen->trial->kind != CHECK_PROJECTION) continue;
        if (!find(is_not_small_integer, &run, values, &found.fraction))
            found.projection += check_project_run(&seen->trial->projection, &run, values);
    }
    return found;
}

static findings scan(const window *seen) {
    findings found = nothing();
#pragma omp parallel for reduction(merge : found) if (seen->end - seen->begin > CHECK_PARALLEL)
    for (int64_t piece = seen->begin; piece < seen->end; piece += CHECK_PIECE)
        found = merge(found, scan_piece(seen, piece, check_min(piece + CHECK_PIECE, seen->end)));
    return found;
}

static void report_findings(const window *seen, const findings *found) {
    if (found->written_gap != NOWHERE)
        check_catch(seen->result, CHECK_GUARDS, "%s was written",
                    check_place_at(seen->shape, CHECK_OUT, found->written_gap).text);
    if (found->nan != NOWHERE) {
        check_catch(seen->result, CHECK_GUARDS, "%s is NaN: it was not written, or poisoned memory was read",
                    check_place_at(seen->shape, CHECK_OUT, found->nan).text);
        if (seen->trial->kind == CHECK_REAL) seen->result->error = INFINITY;
    }
    if (found->fraction != NOWHERE)
        check_catch(seen->result, CHECK_PROJECTION, "%s is %.9g, expected a small integer",
                    check_place_at(seen->shape, CHECK_OUT, found->fraction).text, value_at(seen, found->fraction));
}

/* ---- The probes ---- */

typedef struct {
    int64_t first_wrong; /* the probe's index, or NOWHERE */
    double error;
} verdict;

static verdict compare_exact(const window *seen, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        const check_probe *probe = &seen->trial->probes.items[i];
        double got = value_at(seen, probe->offset);
        if (got != probe->sum.value && got != check_round(seen->out->type, probe->sum.value))
            return (verdict){.first_wrong = i};
    }
    return (verdict){.first_wrong = NOWHERE};
}

static double bound_of(const window *seen, const check_probe *probe) {
    return check_bound(seen->shape, &seen->trial->data, probe->sum.products, seen->subject->uses_matrix_units);
}

/* round(ref - e) <= got <= round(ref + e) holds once e reaches the distance from ref to the reals that round to got. */
static verdict compare_real(const window *seen, int64_t first, int64_t end) {
    verdict found = {.first_wrong = NOWHERE};
    int64_t products = -1;
    double bound = 0, peer_bound = check_peer_bound(seen->shape, &seen->trial->data);
    for (int64_t i = first; i < end; i++) {
        const check_probe *probe = &seen->trial->probes.items[i];
        if (probe->sum.products != products) {
            products = probe->sum.products;
            bound = bound_of(seen, probe);
        }
        double distance = check_rounding_distance(seen->out->type, probe->sum.value, value_at(seen, probe->offset));
        double error = distance / bound;
        if (error > found.error) found.error = error;
        if (seen->subject->is_peer ? distance > peer_bound : error > 1)
            found.first_wrong = check_min(found.first_wrong, i);
    }
    return found;
}

static void report_probe(const window *seen, const check_probe *probe) {
    check_place place = check_place_at(seen->shape, CHECK_OUT, probe->offset);
    double got = value_at(seen, probe->offset);
    if (isnan(got)) return; /* the guards' catch */
    if (seen->trial->kind == CHECK_EXACT) {
        check_catch(seen->result, CHECK_EXACT, "%s is %.9g, expected %.9g", place.text, got,
                    check_round(seen->out->type, probe->sum.value));
        return;
    }
    double bound = seen->subject->is_peer ? check_peer_bound(seen->shape, &seen->trial->data) : bound_of(seen, probe);
    check_catch(seen->result, CHECK_REAL, "%s is %.9g, expected %.9g within %.3g before rounding", place.text, got,
                probe->sum.value, bound);
}

static void compare_probes(const window *seen, int64_t first, int64_t end) {
    int64_t first_wrong = NOWHERE;
    double error = seen->result->error;
#pragma omp parallel for reduction(min : first_wrong) reduction(max : error) if (end - first > 2L * CHECK_PIECE)
    for (int64_t piece = first; piece < end; piece += CHECK_PIECE) {
        int64_t piece_end = check_min(piece + CHECK_PIECE, end);
        verdict found = (seen->trial->kind == CHECK_EXACT ? compare_exact : compare_real)(seen, piece, piece_end);
        first_wrong = check_min(first_wrong, found.first_wrong);
        error = fmax(error, found.error);
    }
    seen->result->error = error;
    if (first_wrong != NOWHERE) report_probe(seen, &seen->trial->probes.items[first_wrong]);
}

/* The index of the first probe from `first` on that lies past the window. */
static int64_t probes_end(const window *seen, int64_t first) {
    const check_probes *probes = &seen->trial->probes;
    if (seen->end == seen->out->length) return probes->count;
    while (first < probes->count && probes->items[first].offset < seen->end) first++;
    return first;
}

bool check_judge(const check_device *device, const check_shape *shape, const check_trial *trial,
                 const check_subject *subject, const uint8_t *out) {
    window seen = {.shape = shape,
                   .out = check_view_of(shape, CHECK_OUT),
                   .trial = trial,
                   .subject = subject,
                   .host = device->window,
                   .result = device->result};
    int64_t size = seen.out->element_bytes, probe = 0;
    findings total = nothing();
    for (; seen.begin < seen.out->length; seen.begin = seen.end) {
        seen.end = check_min(seen.begin + device->window_bytes / size, seen.out->length);
        if (!check_download(device, out + seen.begin * size, (seen.end - seen.begin) * size)) return false;
        findings found = scan(&seen);
        report_findings(&seen, &found);
        total = merge(total, found);
        int64_t next_probe = probes_end(&seen, probe);
        compare_probes(&seen, probe, next_probe);
        probe = next_probe;
    }
    if (trial->kind == CHECK_PROJECTION && (total.nan != NOWHERE || total.projection != trial->projection.expected))
        check_catch(device->result, CHECK_PROJECTION, "the weighted sum of all outputs is %#llx, expected %#llx",
                    (unsigned long long)total.projection, (unsigned long long)trial->projection.expected);
    return true;
}
