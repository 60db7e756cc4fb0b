"""Finds and loads gin configs, and checks their values."""
