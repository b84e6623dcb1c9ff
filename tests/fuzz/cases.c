/* The input as a file of any format, as `benchmark`'s case file, and as an argument. What is read must come back the
 * same from the case file that convkit writes for it. */
#include <errno.h>

#include "case_list.h"
#include "harness.h"

static bool is_reading;

/* A source can name other files, as with benchdnn's --batch. It reaches only the harness's own. */
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    if (!is_reading || (!strncmp(path, fuzz_folder(), strlen(fuzz_folder())) && !strstr(path, "..")))
        return __real_fopen(path, mode);
    errno = ENOENT;
    return NULL;
}

/* The cases as a case file, to be freed; NULL if there are none. */
static char *list_cases(char *source, const text_format *format, bool *has_bad_input) {
    const options settings = {.sources = &source, .source_count = 1};
    is_reading = true;
    case_list list = load_cases(&settings, format);
    is_reading = false;
    *has_bad_input = list.has_bad_input;
    char *text = NULL;
    size_t bytes;
    if (list.count) {
        FILE *out = must(open_memstream(&text, &bytes));
        put_case_header(out, COLUMN_END);
        for (size_t i = 0; i < list.count; i++) {
            fputc('\n', out);
            put_case(out, &list.cases[i], COLUMN_END);
        }
        fclose(out);
    }
    free_cases(&list);
    return text;
}

static void read_twice(char *source, const text_format *format) {
    bool has_bad_input;
    char *first = list_cases(source, format, &has_bad_input);
    if (!first) return;
    char *path = fuzz_file("written.csv", first, strlen(first)), *second = list_cases(path, NULL, &has_bad_input);
    INSIST(second && !has_bad_input && !strcmp(first, second), "\n%s\ncame back as\n%s", first, second ? second : "");
    free(first);
    free(second);
    free(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    use_utf8();
    char *path = fuzz_file("input", data, bytes), *argument = fuzz_text(data, bytes);
    read_twice(path, NULL);
    read_twice(path, &cudnn_benchmark_format);
    argument[strcspn(argument, "\n")] = '\0';
    if (strcmp(argument, "-") != 0) read_twice(argument, NULL);
    free(argument);
    free(path);
    return 0;
}
