"""The `swmm-gym` command."""
