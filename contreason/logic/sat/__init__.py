"""Yes-or-no questions about ground formulas."""
