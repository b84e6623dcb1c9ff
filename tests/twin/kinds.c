#include "kinds.h"

#include "expect.h"

enum { PLANS_OF_A_KIND = 5 };

static cvk_context *open_card(void) {
    cvk_context *context;
    REQUIRE_OK(cvk_context_create(&(cvk_context_options){sizeof(cvk_context_options), .device = "cuda"}, &context));
    return context;
}

int check_kinds(const test_case *cases, int count, int argc, char **argv) {
    const int plans = argc > 1 ? (int)strtol(argv[1], NULL, 10) : PLANS_OF_A_KIND;
    if (!EXPECT(plans > 0, "%d plans of a kind", plans)) return test_result();
    const bool on_card = argc > 2 && !strcmp(argv[2], "card");
    cvk_context *context = on_card ? open_card() : open_twin();
    for (const test_case *row = cases; row < cases + count; row++) {
        puts(row->name);
        for (const char *const *kind = row->kinds; kind < row->kinds + MOST_KINDS && *kind; kind++) {
            const check_result result = check_recipes(context, &row->problem, *kind, plans);
            if (on_card && !strcmp(result.note, NO_RECIPE))
                printf("Skipped: with this many SMs, no plan is %s\n", *kind);
            else
                EXPECT(result.status == CHECK_OK, "%s, %s: %s", row->name, *kind, result.note);
        }
    }
    cvk_context_destroy(context);
    return test_result();
}
