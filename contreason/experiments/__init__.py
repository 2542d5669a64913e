"""Runs of tasks, one at a time or as sweeps."""
