"""Finds the code and data, outside tf_teach, that a result depends on."""
