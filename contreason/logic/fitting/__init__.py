"""Fitting the `?::` chances of definitions to a table of partly observed cases."""
