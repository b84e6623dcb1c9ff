/* The lines of ONEDNN_VERBOSE, from MKL-DNN on. Versions differ in the fields before the primitive's kind:
 *
 *     onednn_verbose,[v1,][TIME,][primitive,]exec,[cpu,]KIND,KERNEL,PASS,TENSORS,[ATTRIBUTES,]alg:NAME,DESCRIPTOR,MS */
#include "readers/onednn.h"

#include <string.h>

enum { MAX_FIELDS_BEFORE_KIND = 6 };

/* What follows the first onednn_verbose, dnnl_verbose or mkldnn_verbose; else NULL. */
static char *after_marker(const char *line) {
    static const char marker[] = "_verbose,";
    for (char *at = strstr(line, marker); at; at = strstr(at + 1, marker))
        if (at - line >= 4 && (!strncmp(at - 3, "dnn", 3) || !strncmp(at - 4, "dnnl", 4))) return at + strlen(marker);
    return NULL;
}

static bool recognises(const reader *in, const char *line) {
    (void)in;
    return after_marker(line) != NULL;
}

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

/* Steps past the kind, if the line tells of a convolution that ran or was made: not of a check or a refusal. */
static bool skip_to_convolution(char **rest, bool *is_deconvolution) {
    bool is_event = false;
    for (int i = 0; *rest && i <= MAX_FIELDS_BEFORE_KIND; i++) {
        const char *field = strsep(rest, ",");
        if (!strcmp(field, "graph")) return false;
        is_event |= !strcmp(field, "exec") || !strcmp(field, "create") || starts_with(field, "create:cache_");
        *is_deconvolution = !strcmp(field, "deconvolution");
        if (*is_deconvolution || !strcmp(field, "convolution")) return is_event;
    }
    return false;
}

static bool parse_pass(const char *text, choice *pass, message *why) {
    if (starts_with(text, "forward"))
        *pass = uniform_choice(CVK_FORWARD);
    else if (!strcmp(text, "backward_data"))
        *pass = uniform_choice(CVK_BACKWARD_DATA);
    else if (!strcmp(text, "backward_weights"))
        *pass = uniform_choice(CVK_BACKWARD_FILTER);
    return pass->given || refuse(why, "unknown pass '%.60s'", text);
}

/* NAME:TYPE:FLAGS:KIND:TAG..., with an underscore after the name in older versions; in MKL-DNN, fNAME:TAG. */
static bool parse_tensor(char *text, onednn_settings *settings, message *why) {
    enum { TYPE, FLAGS, KIND, TAG, PART_COUNT, BIAS = TENSOR_COUNT, NAME_BYTES = 3 };
    static const char *const names[] = {"src", "wei", "dst", [BIAS] = "bia"};
    const bool has_only_tag = *text == 'f';
    text += has_only_tag ? 1 : starts_with(text, "diff_") ? strlen("diff_") : 0;
    int tensor = 0;
    while (tensor < COUNT_OF(names) && !starts_with(text, names[tensor])) tensor++;
    if (tensor == COUNT_OF(names) || !text[NAME_BYTES] || starts_with(text + NAME_BYTES, "_fused")) return true;
    text += NAME_BYTES + 1;
    if (starts_with(text, "undef")) return true;
    const char *parts[PART_COUNT] = {"f32", ""};
    for (int i = has_only_tag ? TAG : TYPE; i < PART_COUNT; i++) parts[i] = text ? strsep(&text, ":") : "";
    if (tensor == BIAS) return parse_onednn_type(parts[TYPE], &settings->bias_type, why);
    /* A filter whose layout was left to oneDNN says nothing of how the program keeps it. */
    if (tensor != TENSOR_W || !strchr(parts[FLAGS], 'a')) settings->layouts[tensor] = onednn_layout(parts[TAG]);
    return has_only_tag || parse_onednn_type(parts[TYPE], &settings->types[tensor], why);
}

static bool parse_tensors(char *text, onednn_settings *settings, message *why) {
    while (text)
        if (!parse_tensor(strsep(&text, " "), settings, why)) return false;
    const int32_t *types = settings->types;
    return (!types[TENSOR_X] == !types[TENSOR_W] && !types[TENSOR_X] == !types[TENSOR_Y]) ||
           refuse(why, "one of src, wei and dst has no type");
}

static void take_attributes(const char *text, onednn_settings *settings) {
    const char *chain = strstr(text, "post-ops:");
    if (!chain) chain = strstr(text, "post_ops:");
    if (chain) settings->post_ops = onednn_post_ops(strchr(chain, ':') + 1);
    settings->allows_tf32 = strstr(text, "attr-fpmath:tf32") != NULL;
}

static bool parse_event(char *rest, onednn_settings *settings, conv_case *item, message *why) {
    char *tail = rest ? strstr(rest, ",alg:") : NULL;
    if (!tail) return refuse(why, "the line is cut off before its descriptor");
    *tail++ = '\0';
    strsep(&tail, ",");
    const char *descriptor = strsep(&tail, ",");
    if (!tail) return refuse(why, "the line is cut off: no time follows its descriptor");
    strsep(&rest, ",");
    const char *pass = strsep(&rest, ",");
    char *tensors = strsep(&rest, ",");
    if (!tensors) return refuse(why, "the line lacks its kernel, pass or tensors");
    if (rest) take_attributes(rest, settings);
    return parse_pass(pass, &settings->pass, why) && parse_tensors(tensors, settings, why) &&
           parse_descriptor(descriptor, settings->is_deconvolution, item, why);
}

static void read_event(reader *in, char *text) {
    onednn_settings settings = {0};
    conv_case item = {0};
    message why;
    if (!skip_to_convolution(&text, &settings.is_deconvolution)) return;
    if (parse_event(text, &settings, &item, &why))
        import_onednn_case(in, item, &settings);
    else
        reader_error(in, "%s", why.text);
}

/* Processes that share a pipe may run their lines together. */
static void read_line(reader *in, void *state, char *line) {
    (void)state;
    for (char *text = after_marker(line), *next; text; text = next) {
        next = after_marker(text);
        if (next) next[-1] = '\0';
        read_event(in, text);
    }
}

const text_format onednn_verbose_format = {.name = "ONEDNN_VERBOSE", .recognises = recognises, .read = read_line};
