# The CUDA back end's part of convkit_objects.
target_sources(convkit_objects PRIVATE cuda/backend.c)
