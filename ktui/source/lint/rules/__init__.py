"""The rules. Each reads the trace of one kernel, and yields findings."""
