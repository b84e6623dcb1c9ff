/* One call in cuDNN's API log: a tree of fields, which the log indents. */
#ifndef CLI_READERS_CUDNN_RECORD_H
#define CLI_READERS_CUDNN_RECORD_H

#include "readers/logged.h"
#include "readers/reader.h"

/* From a line `name: type=TYPE; val=VALUE;`. A text is empty if it is missing, or too long to be of use. */
typedef struct {
    int indent;
    char name[40], type[72], value[112];
} cudnn_field;

typedef struct {
    const cudnn_field *fields; /* the first is the call itself, whose name is the function's; indent 0 ends them */
    bool is_whole;             /* it has its closing lines */
} cudnn_record;

/* ---- cudnn_fields.c ---- */

/* The parent's next child after `previous`, or its first after NULL; NULL past the last. */
const cudnn_field *next_child(const cudnn_field *parent, const cudnn_field *previous);

/* NULL if there is no such child, or no parent. */
const cudnn_field *find_child(const cudnn_field *parent, const char *name);

/* A child's value: whether it is that word, and its number. */
bool child_is(const cudnn_field *parent, const char *name, const char *word);
double child_number(const cudnn_field *parent, const char *name, double otherwise);

enum { MAX_DIMS = MAX_RANK + 2 };

typedef struct {
    int count;
    int64_t dims[MAX_DIMS]; /* N, C and the spatial axes */
    int32_t type, layout;
} cudnn_tensor;

/* A tensor's or a filter's descriptor, of either API. */
bool parse_cudnn_tensor(const cudnn_field *parent, const char *name, cudnn_tensor *tensor, message *why);

/* Fills the case from the descriptors among the children of a legacy call or of a graph's operation. */
bool parse_cudnn_convolution(const cudnn_field *parent, int32_t pass, conv_case *item, message *why);

/* ---- The two APIs. Reading keeps the record's cases, or says why not. ---- */

bool is_legacy_convolution(const char *function);
bool read_legacy_call(reader *in, const cudnn_record *record, message *why);

bool is_graph_execution(const char *function);
bool read_graph_execution(reader *in, const cudnn_record *record, message *why);

#endif
