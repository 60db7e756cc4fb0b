"""Managers that pick sub-goals, and the worker that follows them."""
