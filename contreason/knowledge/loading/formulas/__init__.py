"""The meaning and the type of each name in a formula."""
