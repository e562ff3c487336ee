"""The shared machine: its cards and their users, Slurm and sudo."""
