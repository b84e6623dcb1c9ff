/* The lines that CONVKIT_LOG writes: convkit bench CASE --device NAME --algo RECIPE. */
#include "readers/reader.h"

#include <string.h>

/* A command that someone typed may have its op among the options, which are not read here. */
static char *find_case(const char *line) {
    static const char start[] = "convkit bench ";
    char *found = strstr(line, start);
    if (!found) return NULL;
    found += strlen(start);
    return !strncmp(found, "n=", 2) && memmem(found, strcspn(found, " "), ",op=", 4) ? found : NULL;
}

static bool take_plan(reader *in, char *text, message *why) {
    static const char option[] = "--algo ";
    case_fields fields = {0};
    conv_case item = {0};
    if (!split_inline(strsep(&text, " "), &fields, why) || !parse_case(in, fields, &item, why)) return false;
    char *rest = text ? strstr(text, option) : NULL;
    if (rest) {
        rest += strlen(option);
        const char *recipe = strsep(&rest, " ");
        if (strlen(recipe) >= sizeof item.recipe) return refuse(why, "the recipe '%.60s...' is too long", recipe);
        if (strchr(recipe, '/')) snprintf(item.recipe, sizeof item.recipe, "%s", recipe);
    }
    import_case(in, &item);
    return true;
}

static bool recognises(const reader *in, const char *line) {
    (void)in;
    return find_case(line) != NULL;
}

static void read_line(reader *in, void *state, char *line) {
    (void)state;
    message why;
    if (!take_plan(in, find_case(line), &why)) reader_error(in, "%s", why.text);
}

const text_format plan_log_format = {.name = "CONVKIT_LOG lines", .recognises = recognises, .read = read_line};
