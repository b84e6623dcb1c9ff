# The checker.
