"""Learning from any experts in one run: a teacher of whom to follow, and its controls."""
