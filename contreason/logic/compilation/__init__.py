"""Ground formulas to decision diagrams, with PySDD."""
