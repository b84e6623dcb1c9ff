/* A tensor's type and layout as oneDNN describes them. Its filters have an axis for the groups, if there are several,
 * so `groups` is the problem's for w and 1 for x and y. */
#ifndef CVK_CLI_PEERS_ONEDNN_LAYOUTS_H
#define CVK_CLI_PEERS_ONEDNN_LAYOUTS_H

#include "plan.h"

cvk_status make_tagged_layout(const peer_tensor *tensor, int64_t rank, int64_t groups, dnnl_format_tag_t tag,
                              dnnl_memory_desc_t *layout);

/* The layout in which the caller holds the tensor. GNHWC has its channels on two axes, so only a reorder takes it. */
cvk_status make_stated_layout(const peer_tensor *tensor, int64_t rank, int64_t groups, dnnl_memory_desc_t *layout);

#endif
