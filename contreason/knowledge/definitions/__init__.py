"""Definitions as a logic program, and its evaluation on demand."""
