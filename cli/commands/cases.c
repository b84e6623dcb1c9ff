#include "commands/commands.h"

#include "case_list.h"
#include "output.h"

/* Op, type and layout come together, if any case has a value for one, and fuse after them if any has an epilogue. */
static int count_columns(const case_list *list) {
    int count = COLUMN_ASPECTS;
    for (size_t i = 0; i < list->variant_count; i++) {
        conv_case item = case_variant(list, i);
        if (item.fused) return COLUMN_END;
        for (aspect which = 0; which < ASPECT_COUNT; which++)
            if (item.aspects[which].given) count = COLUMN_COUNT;
    }
    return count;
}

static int write_cases(const case_list *list, const char *path) {
    FILE *out = open_output(path, "w", list->settings);
    if (!out) return EXIT_USAGE;
    int columns = count_columns(list);
    put_case_header(out, columns);
    fputc('\n', out);
    for (size_t i = 0; i < list->variant_count && !ferror(out); i++) {
        conv_case item = case_variant(list, i);
        put_case(out, &item, columns);
        fputc('\n', out);
    }
    return exit_status(list, close_output(out, path));
}

int cases_command(const options *settings) {
    case_list list = load_cases(settings, NULL);
    int status = list.count ? write_cases(&list, settings->output ? settings->output : "-") : exit_status(&list, false);
    free_cases(&list);
    return status;
}
