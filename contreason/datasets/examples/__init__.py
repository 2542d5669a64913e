"""The kind `examples`: the user's tables of labelled examples."""
