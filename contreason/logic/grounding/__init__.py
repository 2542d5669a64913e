"""First-order formulas to ground ones, in one shared graph."""
