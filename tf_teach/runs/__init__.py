"""A run: its folder, checkpoints, cache and metrics."""
