/* oneDNN's notation for a convolution, which benchdnn reads and ONEDNN_VERBOSE prints. */
#ifndef CLI_READERS_ONEDNN_H
#define CLI_READERS_ONEDNN_H

#include "readers/logged.h"
#include "readers/reader.h"

/* ---- onednn_descriptor.c ---- */

/* Whether the first `length` bytes are meant for a descriptor, be it good or bad. */
bool resembles_descriptor(const char *word, size_t length);

/* Reads the shape and name in a word such as mb1ic3ih224oc64kh7sh2ph3nstem. A deconvolution becomes the convolution
 * whose backward-data pass it is. */
bool parse_descriptor(const char *word, bool is_deconvolution, conv_case *item, message *why);

/* ---- onednn_settings.c ---- */

/* What goes with a descriptor, in oneDNN's terms: x is the source, also of a deconvolution. 0 is not given. */
typedef struct {
    bool is_deconvolution, allows_tf32;
    choice pass;
    int32_t types[TENSOR_COUNT], layouts[TENSOR_COUNT];
    int32_t bias_type;
    fusion post_ops;
} onednn_settings;

/* The first `length` bytes as a text of their own, cut to more than any known word has. */
message excerpt(const char *text, size_t length);

bool parse_onednn_type(const char *text, int32_t *type, message *why);

/* The layout that a format tag names; 0 if convkit has none like it. */
int32_t onednn_layout(const char *tag);

/* The first steps of a chain such as sum+eltwise_relu, as far as convkit can fuse them. It ends at a space. */
fusion onednn_post_ops(const char *chain);

/* False if the case is not valid, which has been reported. */
bool import_onednn_case(reader *in, conv_case item, const onednn_settings *settings);

#endif
