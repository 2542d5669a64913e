"""Reads `.pl` files: ProbLog without function symbols."""
