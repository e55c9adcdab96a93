"""Reading a gauge record, as people really save one."""
