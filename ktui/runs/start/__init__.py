"""Starting a run, in the caller's process: freezing its source and starting a runner."""
