"""Learning from rules: runs, and how they are trained, asked and taught."""
