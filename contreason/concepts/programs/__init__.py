"""Programs with too many labels or inputs to list: their circuits, examples and permutations."""
