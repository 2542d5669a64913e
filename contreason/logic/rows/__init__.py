"""Reasoning about one row, once for all the rows whose evidence is alike."""
