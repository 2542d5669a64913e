"""The report that is written to files: a page, with its pictures and tables."""
