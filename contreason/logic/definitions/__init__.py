"""What definitions derive, as ground formulas over chances and learned atoms."""
