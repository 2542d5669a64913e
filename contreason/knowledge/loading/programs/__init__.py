"""`define` statements to clauses."""
