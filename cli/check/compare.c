#include "check/compare.h"

#include <math.h>

#include "check/bounds.h"
#include "check/numbers.h"
#include "check/result.h"

static int32_t result_type(const check_attempt *attempt) { return check_view_of(attempt->shape, CHECK_OUT)->type; }

check_verdict check_merge_verdicts(check_verdict a, check_verdict b) {
    check_verdict first = a.offset < b.offset ? a : b;
    first.error = fmax(a.error, b.error);
    return first;
}

static void reject(check_verdict *verdict, const check_probe *probe, double got, double allowed) {
    if (probe->offset < verdict->offset)
        *verdict = (check_verdict){probe->offset, got, probe->expected.value, allowed, verdict->error};
}

/* A curve is approximate. A peer may round otherwise, and may pass a sum through f32. */
static bool is_near(const check_attempt *attempt, const check_output *expected, double got) {
    bool is_peer = attempt->subject->is_peer;
    if (!is_peer && !check_has_curve(attempt->shape)) return false;
    int32_t type = result_type(attempt);
    const check_format *format = check_format_of(type);
    double rounded = check_round(type, expected->value), difference = fabs(got - rounded);
    if (is_peer && difference <= ldexp(fabs(rounded), -23)) return true;
    if (!format->is_integer) return check_rounding_distance(type, expected->value, got) <= expected->slack;
    return difference <= (format->bytes == 1 ? 1 : ceil((double)expected->slack));
}

static void compare_exactly(const check_attempt *attempt, const check_probe *probes, const double *got, int64_t count,
                            check_verdict *verdict) {
    int32_t type = result_type(attempt);
    for (int64_t i = 0; i < count; i++) {
        const check_output *expected = &probes[i].expected;
        if (got[i] != expected->value && got[i] != check_round(type, expected->value) &&
            !is_near(attempt, expected, got[i]))
            reject(verdict, &probes[i], got[i], 0);
    }
}

/* round(ref - e) <= got <= round(ref + e) holds once e reaches the distance from ref to the reals that round to got. */
static void compare_within_bound(const check_attempt *attempt, const check_probe *probes, const double *got,
                                 int64_t count, check_verdict *verdict) {
    const check_data *data = &attempt->trial->data;
    const check_subject *subject = attempt->subject;
    int32_t type = result_type(attempt);
    int64_t products = -1;
    double sum_bound = 0, peer_bound = check_peer_bound(attempt->shape, data);
    for (int64_t i = 0; i < count; i++) {
        if (probes[i].products != products) {
            products = probes[i].products;
            sum_bound = check_bound(attempt->shape, data, subject, products);
        }
        const check_output *expected = &probes[i].expected;
        double bound = expected->gain * sum_bound + expected->slack;
        double allowed = subject->is_peer ? expected->gain * peer_bound + expected->slack : bound;
        double difference = fabs(got[i] - expected->value);
        if (difference <= verdict->error * bound && difference <= allowed) continue; /* neither wrong nor the worst */
        double distance = check_rounding_distance(type, expected->value, got[i]);
        if (distance > verdict->error * bound) verdict->error = distance / bound;
        if (distance > allowed) reject(verdict, &probes[i], got[i], allowed);
    }
}

void check_compare(const check_attempt *attempt, const check_probe *probes, const double *got, int64_t count,
                   check_verdict *verdict) {
    bool is_exact = attempt->trial->kind == CHECK_EXACT && check_sums_exactly(attempt->shape, attempt->subject);
    (is_exact ? compare_exactly : compare_within_bound)(attempt, probes, got, count, verdict);
}

void check_report_verdict(const check_attempt *attempt, const check_verdict *verdict, check_result *result) {
    uint32_t kind = attempt->trial->kind;
    if (kind == CHECK_REAL) result->error = fmax(result->error, verdict->error);
    if (verdict->offset == CHECK_NOWHERE || isnan(verdict->got)) return; /* a NaN is the guards' catch */
    check_place place = check_place_at(attempt->shape, CHECK_OUT, verdict->offset);
    int32_t type = result_type(attempt);
    int digits = type == CVK_F64 || type == CVK_I32 ? 17 : 9;
    if (verdict->allowed > 0)
        check_catch(result, kind, "%s is %.*g, expected %.*g within %.3g before rounding", place.text, digits,
                    verdict->got, digits, verdict->expected, verdict->allowed);
    else
        check_catch(result, kind, "%s is %.*g, expected %.*g", place.text, digits, verdict->got, digits,
                    check_round(type, verdict->expected));
}
