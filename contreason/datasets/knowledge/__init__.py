"""The kind `knowledge`: a `.fol` file with its own data, under some curricula."""
