/* benchdnn's batch files and commands: words, each an option or a problem descriptor. */
#include "readers/benchdnn_options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Lists multiply and files include each other, so a short file could ask for endless work. */
enum { MAX_WORD_BYTES = 4096, MAX_DEPTH = 16, MAX_INCLUDES = 10000, MAX_INCLUDED_MIB = 64, MAX_PROBLEMS = 2000000 };

static const char blanks[] = " \t";

typedef enum { CONVOLUTION, DECONVOLUTION, OTHER_DRIVER, NO_DRIVER } driver;

/* A word that a backslash may yet continue. */
typedef struct {
    char text[MAX_WORD_BYTES + 1];
    size_t length; /* may be past the limit, when the text is not kept */
    int64_t line;
    bool is_split;   /* a backslash touches its end */
    bool is_pending; /* the line ended in a backslash */
} open_word;

typedef struct {
    benchdnn_options options;
    driver current;
    open_word word;
    bool is_command; /* the words are a shell's */
    bool has_stopped;
    int depth, includes;
    int64_t included_bytes, problems;
} batch;

static driver find_driver(const char *name, size_t length) {
    static const char others[] = "binary bnorm brgemm concat eltwise gnorm graph ip lnorm lrn matmul pool prelu "
                                 "reduction reorder resampling rnn sdpa self shuffle softmax sum zeropad";
    if (spells(name, length, "conv")) return CONVOLUTION;
    if (spells(name, length, "deconv")) return DECONVOLUTION;
    return is_among(excerpt(name, length).text, others) ? OTHER_DRIVER : NO_DRIVER;
}

/* ---- Words ---- */

static void stop(reader *in, batch *state, int limit, const char *things) {
    reader_error(in, "more than the limit of %d %s; the rest is not read", limit, things);
    state->has_stopped = true;
}

static void take_descriptor(reader *in, batch *state, const char *word) {
    conv_case item;
    message why;
    if (!parse_descriptor(word, state->current == DECONVOLUTION, &item, &why)) {
        reader_error(in, "%s", why.text);
        return;
    }
    const int64_t own_batch = item.shape.n, count = count_combinations(&state->options);
    if ((state->problems += count) > MAX_PROBLEMS) stop(in, state, MAX_PROBLEMS, "problems");
    for (int64_t i = 0; i < count && !state->has_stopped && !reader_is_full(in); i++) {
        benchdnn_value chosen = combination_at(&state->options, i);
        chosen.settings.is_deconvolution = state->current == DECONVOLUTION;
        item.shape.n = chosen.batch ? chosen.batch : own_batch;
        if (!import_onednn_case(in, item, &chosen.settings)) return;
    }
}

static void include(reader *in, batch *state, const char *name);

static void take_option(reader *in, batch *state, char *text) {
    const char *name = strsep(&text, "=");
    const driver named = text ? NO_DRIVER : find_driver(name, strlen(name));
    if (named != NO_DRIVER)
        state->current = named;
    else if (!strcasecmp(name, "reset"))
        reset_benchdnn_options(&state->options);
    else if (state->current == OTHER_DRIVER)
        return;
    else if (!text)
        reader_error(in, "--%.60s is no driver, and has no =VALUE", name);
    else if (!strcasecmp(name, "batch"))
        include(in, state, text);
    else
        set_benchdnn_option(in, &state->options, name, text);
}

static void close_word(reader *in, batch *state) {
    if (!state->word.length) return;
    char *text = state->word.length > MAX_WORD_BYTES ? NULL : must(strndup(state->word.text, state->word.length));
    state->word.length = 0;
    in->line = state->word.line;
    if (!text)
        reader_error(in, "a word is longer than the limit of %d bytes", MAX_WORD_BYTES);
    else if (text[0] == '-' && text[1] == '-')
        take_option(in, state, text + 2);
    else if (state->current != OTHER_DRIVER && !(text[0] == '-' && text[1] == 'v'))
        take_descriptor(in, state, text);
    free(text);
}

/* A backslash joins the parts of a word or of a list, but between whole words it only breaks the line. */
static bool goes_on(const open_word *word, const char *next) {
    if (!word->is_pending || !word->length || word->length > MAX_WORD_BYTES || !strncmp(next, "--", 2)) return false;
    return word->is_split || strchr(",+", word->text[word->length - 1]) || strchr(",+", *next);
}

static void add_piece(reader *in, batch *state, const char *piece, size_t length, int64_t line) {
    open_word *word = &state->word;
    const bool ends_in_backslash = piece[length - 1] == '\\';
    length -= ends_in_backslash;
    if (length && !goes_on(word, piece)) close_word(in, state);
    if (!word->length) word->line = line;
    for (size_t i = 0; i < length; i++)
        if (piece[i] != '"' && piece[i] != '\'' && word->length++ < MAX_WORD_BYTES)
            word->text[word->length - 1] = piece[i];
    word->is_pending = ends_in_backslash;
    word->is_split = ends_in_backslash && length;
}

/* A quoted name may have spaces. */
static size_t word_bytes(const char *text) {
    const size_t plain = strcspn(text, " \t\"");
    const char *closing = text[plain] == '"' ? strchr(text + plain + 1, '"') : NULL;
    const char *rest = closing ? closing : text + plain;
    return (size_t)(rest - text) + strcspn(rest, blanks);
}

/* ---- Lines ---- */

static bool ends_command(const char *word) { return strchr("|&;<>", word[isdigit((unsigned char)*word) && word[1]]); }

/* The arguments, if the line runs benchdnn; else NULL. */
static const char *command_arguments(const char *line) {
    const char *arguments = after_program(line, "benchdnn");
    return arguments && *arguments == '-' ? arguments : NULL;
}

/* The same, or those in benchdnn's own report of a problem. */
static const char *first_arguments(const char *line) {
    const char *arguments = after_program(line, "__REPRO:");
    return arguments ? arguments : command_arguments(line);
}

static void start_command(reader *in, batch *state) {
    close_word(in, state);
    reset_benchdnn_options(&state->options);
    state->current = CONVOLUTION;
}

/* Returns where the words end. */
static const char *read_words(reader *in, batch *state, const char *line, int64_t number, bool starts_command) {
    const bool is_command = starts_command || (state->is_command && state->word.is_pending);
    if (!*line) state->word.is_pending = false;
    while (*line && *line != '#' && !(is_command && ends_command(line)) && !state->has_stopped) {
        const size_t length = word_bytes(line);
        add_piece(in, state, line, length, number);
        line += length + strspn(line + length, blanks);
    }
    if (!state->word.is_pending) close_word(in, state);
    state->is_command = is_command;
    return line;
}

/* A shell's line may hold several commands. */
static void read_line_of_words(reader *in, batch *state, const char *line, int64_t number) {
    line += strspn(line, blanks);
    if (*line == '#') return;
    const char *arguments = state->depth || state->word.is_pending ? NULL : first_arguments(line);
    do {
        if (arguments) start_command(in, state);
        line = read_words(in, state, arguments ? arguments : line, number, arguments != NULL);
    } while (*line != '#' && !state->has_stopped && state->is_command && (arguments = command_arguments(line)));
}

/* Up to `end`, or to the text's end if that is NULL. */
static void read_lines(reader *in, batch *state, line_walk walk, const char *end) {
    while (walk.next != end && !state->has_stopped && !reader_is_full(in) && walk_on(&walk))
        read_line_of_words(in, state, walk.line, walk.number);
    free(walk.line);
}

/* ---- Included files ---- */

/* Beside the file that names it, or else in the current folder. To be freed. */
static char *locate(const char *source, const char *name) {
    const char *slash = *name == '/' ? NULL : strrchr(source, '/');
    char *path;
    struct stat status;
    if (asprintf(&path, "%.*s%s", slash ? (int)(slash + 1 - source) : 0, source, name) < 0) path = NULL;
    if (stat(must(path), &status) == 0 || stat(name, &status) != 0) return path;
    free(path);
    return must(strdup(name));
}

/* The text, to be freed; NULL if it cannot be had, which has been reported. */
static char *load(reader *in, batch *state, const char *path) {
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    FILE *file = exists && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file) {
        reader_error(in, "--batch: cannot open %.500s: %s", path,
                     exists && !S_ISREG(status.st_mode) ? "not a plain file" : strerror(errno));
        return NULL;
    }
    const size_t bytes = (size_t)status.st_size;
    char *text = NULL;
    if ((state->included_bytes += status.st_size) > (int64_t)MAX_INCLUDED_MIB << 20) {
        stop(in, state, MAX_INCLUDED_MIB, "MiB of included files");
    } else if (fread(text = must(calloc(bytes + 1, 1)), 1, bytes, file) != bytes || strlen(text) != bytes) {
        reader_error(in, "--batch: cannot read %.500s as UTF-8 text", path);
        *text = '\0';
    }
    fclose(file);
    return text;
}

static void include(reader *in, batch *state, const char *name) {
    if (state->depth == MAX_DEPTH) stop(in, state, MAX_DEPTH, "nested --batch files (does one include itself?)");
    if (!state->has_stopped && ++state->includes > MAX_INCLUDES) stop(in, state, MAX_INCLUDES, "--batch files");
    if (state->has_stopped) return;
    const char *source = in->source;
    char *path = locate(source, name), *text = load(in, state, path);
    if (text) {
        in->source = path;
        state->depth++;
        state->word.is_pending = false;
        read_lines(in, state, (line_walk){.next = text}, NULL);
        close_word(in, state);
        state->word.is_pending = false;
        state->depth--;
        in->source = source;
    }
    free(text);
    free(path);
}

/* ---- The format ---- */

static bool is_known_word(const char *word, size_t length) {
    if (strncmp(word, "--", 2) != 0) return resembles_descriptor(word, length);
    const size_t name = strcspn(word += 2, "= \t");
    if (word[name] == '=') return spells(word, name, "batch") || is_benchdnn_option(word, name);
    return spells(word, name, "reset") || find_driver(word, name) != NO_DRIVER;
}

static bool has_known_word(const char *line) {
    for (size_t length; *(line += strspn(line, blanks)) && *line != '#'; line += length)
        if (is_known_word(line, length = word_bytes(line))) return true;
    return false;
}

/* A descriptor that numbers follow is a name in a table. */
static bool recognises(const reader *in, const char *line) {
    (void)in;
    const char *arguments = first_arguments(line);
    line = arguments ? arguments : line + strspn(line, blanks);
    if (arguments || *line == '-') return has_known_word(line);
    const size_t length = word_bytes(line);
    return resembles_descriptor(line, length) && !isdigit((unsigned char)line[length + strspn(line + length, blanks)]);
}

/* In a batch file, a descriptor after a word that makes no sense must not get lost. */
static bool continues(const reader *in, void *own, const char *line) {
    (void)in;
    const batch *state = own;
    if (state->word.is_pending) return true;
    return !state->is_command && !strpbrk(line, "=,") && has_known_word(line);
}

/* The lines come joined by spaces, so they are walked again to see where a backslash splits a word. */
static void read_line(reader *in, void *state, char *line) {
    (void)line;
    read_lines(in, state, (line_walk){.next = in->walk.start, .number = in->line - 1}, in->walk.next);
}

static void finish(reader *in, void *state) { close_word(in, state); }

const text_format benchdnn_format = {.name = "benchdnn",
                                     .recognises = recognises,
                                     .read = read_line,
                                     .state_bytes = sizeof(batch),
                                     .continues = continues,
                                     .finish = finish};
