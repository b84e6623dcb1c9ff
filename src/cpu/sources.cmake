# The CPU back end's part of convkit_objects.
