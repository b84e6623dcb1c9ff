/* Runs the checker on the plain implementation, sound and with planted faults. For a test's main file, as expect.h is.
 */
#ifndef CVK_TESTS_CHECK_SCENES_H
#define CVK_TESTS_CHECK_SCENES_H

#include "check/draw.h"
#include "expect.h"
#include "plain.h"
#include "show.h"

typedef struct {
    plain_fault fault;
    uint32_t check;   /* must be among those that catch it; 0 ends a list */
    const char *text; /* in the note */
} plant;

typedef struct {
    const char *name;
    cvk_problem problem;
    plant plants[10];
} scene;

#define WINDOW .rank = 2, .filter = {3, 2}, .pad_begin = {1, 1}, .pad_end = {1, 0}
#define SMALL WINDOW, .n = 2, .c = 10, .k = 14, .groups = 2, .input = {6, 7}
#define DEEP WINDOW, .n = 1, .c = 400, .k = 25, .input = {5, 8}
/* Too many outputs to compare one by one. */
#define LARGE .rank = 1, .n = 33, .c = 2, .k = 32, .input = {1000}, .filter = {1}

static cvk_context *context;

static inline checker *create(cvk_problem *problem, uint64_t seed) {
    problem->size = sizeof *problem;
    check_result failure;
    checker *check = check_create(context, problem, seed, &failure);
    if (!EXPECT(check, "%s", failure.note)) exit(EXIT_FAILURE);
    return check;
}

static inline check_result run(checker *check, plain_conv conv, bool is_peer) {
    check_subject subject = plain_subject(&conv);
    subject.is_peer = is_peer;
    return check_run(check, &subject);
}

static inline void test_scene(const scene *where) {
    cvk_problem problem = where->problem;
    checker *check = create(&problem, 7);
    for (const plant *planted = where->plants; planted->check; planted++) {
        check_result result = run(check, (plain_conv){.problem = problem, .fault = planted->fault}, false);
        EXPECT(result.status == CHECK_WRONG && (result.caught_by & planted->check) &&
                   strstr(result.note, planted->text),
               "%s, fault %d: caught by %#x, \"%s\"", where->name, planted->fault, result.caught_by, result.note);
    }
    check_result result = run(check, (plain_conv){.problem = problem}, false);
    EXPECT(result.status == CHECK_OK, "%s: \"%s\"", where->name, result.note);
    check_destroy(check);
}

static inline void test_sound(cvk_problem problem, uint64_t seed) {
    checker *check = create(&problem, seed);
    check_result result = run(check, (plain_conv){.problem = problem}, false);
    if (!EXPECT(result.status == CHECK_OK, "%s", result.note)) print_problem(stderr, seed, &problem);
    check_destroy(check);
}

#endif
