/* From the text of a row's columns to a valid row, and from a path to all its rows. */
#include "compare/rows.h"

#include "csv.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *field_name(result_field which) {
    static const char *const names[FIELD_COUNT] = {"device",  "library", "algorithm", "status",
                                                   "time_us", "spread",  "recipe",    "note"};
    return names[which];
}

void drop_gpu_number(char *name) {
    if (strncmp(name, "cuda:", strlen("cuda:")) != 0) return;
    char *colon = strchr(name, ':');
    const char *rest = colon + 1 + strspn(colon + 1, "0123456789");
    memmove(colon, rest, strlen(rest) + 1);
}

/* A file has one decimal mark. The other would group thousands, and "1,234" alone does not say which it is. */
static bool parse_figure(const row_fields *fields, result_field which, char *decimal_mark, double *value,
                         message *why) {
    const char *text = fields->text[which], *name = field_name(which);
    message plain = {""};
    append(&plain, "%s", text);
    char *mark = strpbrk(plain.text, ".,"), *end;
    const char found = *(mark ? mark : decimal_mark);
    if (mark) *mark = '.';
    *value = strtod(plain.text, &end);
    if (which == FIELD_SPREAD && end != plain.text && strcmp(end + strspn(end, " "), "%") == 0)
        *value /= 100;
    else if (*end || !isfinite(*value) || *value < 0 || (which == FIELD_TIME && *text && *value == 0))
        return refuse(why, "%s: '%.60s' is not a positive number without thousands separators", name, text);
    if (*decimal_mark && found != *decimal_mark)
        return refuse(why, "%s: '%.60s' is ambiguous, since other numbers have '%c' as their decimal mark", name, text,
                      *decimal_mark);
    *decimal_mark = found;
    return true;
}

static bool parse_status(const char *text, entry_status *status, message *why) {
    for (*status = 0; *status < STATUS_COUNT; ++*status)
        if (strcmp(text, status_name(*status)) == 0) return true;
    return refuse(why, "unknown status '%.60s'; valid: ok, unsupported, wrong, failed", text);
}

static bool parse_outcome(row_fields *fields, char *decimal_mark, result_row *row, message *why) {
    for (result_field which = 0; which <= FIELD_STATUS; which++) {
        if (!*fields->text[which]) return refuse(why, "%s is missing", field_name(which));
        lower(fields->text[which]);
    }
    return parse_status(fields->text[FIELD_STATUS], &row->status, why) &&
           parse_figure(fields, FIELD_TIME, decimal_mark, &row->time_us, why) &&
           parse_figure(fields, FIELD_SPREAD, decimal_mark, &row->spread, why);
}

static bool write_key(const conv_case *item, const row_fields *fields, message *key, message *why) {
    *key = case_shape_name(item);
    for (aspect which = 0; which < ASPECT_COUNT; which++) {
        if (!item->aspects[which].given) return refuse(why, "%s is missing", aspect_name(which));
        append(key, " %s", choice_text(which, item->aspects[which]).text);
    }
    if (item->fused) append(key, " %s", fusion_text(item->fused).text);
    append(key, " %s %s", fields->text[FIELD_LIBRARY], fields->text[FIELD_ALGORITHM]);
    return true;
}

/* The kernel ends a recipe, but for the mark of a plan that is compiled for its shape. */
static char *kernel_of(char *recipe) {
    char *slash = strrchr(recipe, '/');
    if (slash && strcmp(slash, "/fixed") == 0) {
        *slash = '\0';
        slash = strrchr(recipe, '/');
    }
    return printable(slash ? slash + 1 : recipe);
}

bool add_row(result_set *set, row_fields *fields, char *decimal_mark, message *why) {
    conv_case item = {0};
    result_row row = {.run = set->runs};
    message key;
    if (!parse_case(&(reader){0}, fields->item, &item, why) || !parse_outcome(fields, decimal_mark, &row, why) ||
        !write_key(&item, fields, &key, why))
        return false;
    drop_gpu_number(fields->text[FIELD_DEVICE]);
    row.is_peer = strcmp(fields->text[FIELD_LIBRARY], "convkit") != 0;
    row.key = printable(key.text);
    row.name = printable(strcmp(item.name, case_shape_name(&item).text) != 0 ? item.name : "");
    row.device = printable(fields->text[FIELD_DEVICE]);
    row.kernel = row.is_peer ? printable("") : kernel_of(fields->text[FIELD_RECIPE]);
    row.note = printable(csv_unguard(fields->text[FIELD_NOTE]));
    set->rows = grow(set->rows, set->count, sizeof row);
    set->rows[set->count++] = row;
    return true;
}

static void read_file(result_set *set, const char *path) {
    reader in = {0};
    size_t bytes;
    char *text = load_source(&in, path, &bytes);
    if (text && strlen(text) < bytes)
        refuse_binary(&in);
    else if (text)
        read_results_text(&in, text, set);
    free(text);
    report_hidden_errors(&in);
    set->has_bad_input |= in.errors > 0;
}

static int is_csv(const struct dirent *file) { return fnmatch("*.csv", file->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0; }

result_set read_results(const char *path) {
    result_set set = {.path = path};
    struct dirent **files = NULL;
    const int count = strcmp(path, "-") == 0 ? -1 : scandir(path, &files, is_csv, alphasort);
    if (count < 0) read_file(&set, path);
    for (int i = 0; i < count; i++) {
        char *file;
        if (asprintf(&file, "%s/%s", path, files[i]->d_name) < 0) must(NULL);
        read_file(&set, file);
        free(file);
        free(files[i]);
    }
    free(files);
    if (set.count || set.has_bad_input) return set;
    complain("%s: %s", path, count ? "there are no result rows" : "no .csv file is directly in this folder");
    set.has_bad_input = true;
    return set;
}

void free_results(result_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        const result_row *row = &set->rows[i];
        char *const texts[] = {row->key, row->name, row->device, row->kernel, row->note};
        for (int j = 0; j < COUNT_OF(texts); j++) free(texts[j]);
    }
    for (int i = 0; i < set->models.count; i++) free((char *)set->models.items[i]);
    free(set->rows);
}
