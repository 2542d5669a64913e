"""Ranks, lexicographic closure, revision and explanation."""
