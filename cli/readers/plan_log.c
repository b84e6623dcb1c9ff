/* The lines that CONVKIT_LOG writes: convkit bench CASE --device NAME --algo RECIPE. */
#include "readers/reader.h"

#include <string.h>

static char *find_command(const char *line) {
    static const char start[] = "bench n=";
    char *found = after_program(line, "convkit");
    return found && !strncmp(found, start, strlen(start)) ? found : NULL;
}

static bool take_command(reader *in, const line_words *words, message *why) {
    case_fields fields = {0};
    conv_case item = {0};
    if (!split_inline(words->items[1], &fields, why) || !parse_case(in, fields, &item, why)) return false;
    for (int i = 2; i + 1 < words->count; i++) {
        const char *value = words->items[i + 1];
        if (strcmp(words->items[i], "--algo") != 0 || !strchr(value, '/')) continue;
        if (strlen(value) >= sizeof item.recipe) return refuse(why, "the recipe '%.60s...' is too long", value);
        snprintf(item.recipe, sizeof item.recipe, "%s", value);
    }
    import_case(in, &item);
    return true;
}

static bool recognises(const reader *in, const char *line) {
    (void)in;
    return find_command(line) && strstr(line, ",op=");
}

static void read_line(reader *in, void *state, char *line) {
    (void)state;
    read_commands(in, line, find_command, take_command);
}

const text_format plan_log_format = {.name = "CONVKIT_LOG lines", .recognises = recognises, .read = read_line};
