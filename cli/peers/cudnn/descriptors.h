/* Checked calls on cuDNN's back-end descriptors. Whatever cuDNN refuses is CVK_UNSUPPORTED, with its reason. */
#ifndef CVK_CLI_PEERS_CUDNN_DESCRIPTORS_H
#define CVK_CLI_PEERS_CUDNN_DESCRIPTORS_H

#include "session.h"

typedef cudnnBackendDescriptor_t descriptor;

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count; /* 0 ends a list */
    const void *values;
} attribute;

/* Creates a descriptor, sets its attributes and finalises it. `what` completes "cuDNN refused ...". On failure *made is
 * NULL. */
cvk_status make_descriptor(cudnnBackendDescriptorType_t type, const char *what, const attribute *attributes,
                           descriptor *made);

/* Empty descriptors for cuDNN to fill. The array starts as NULLs and needs destroy_descriptors even on failure. */
cvk_status create_descriptors(cudnnBackendDescriptorType_t type, int64_t count, descriptor *made);

/* Last first. Passes over NULLs, and leaves NULLs. */
void destroy_descriptors(int64_t count, descriptor *descriptors);

/* A bit for each of an engine's notes. */
typedef struct {
    uint32_t numerical, behaviour;
} engine_notes;

/* Fills in an offer's engine and recipe. */
cvk_status read_config(descriptor config, peer_offer *offer, engine_notes *notes);

#endif
