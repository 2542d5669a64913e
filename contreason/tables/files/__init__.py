"""Tables from files and data frames, and back to files."""
