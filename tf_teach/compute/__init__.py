"""Devices, replicas, compiled calls and seeds."""
