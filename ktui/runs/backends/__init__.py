"""What answers a runner's calls: workers, or a benchmark program's commands."""
