"""Terms on tensors: learned reals, and the distributions of counts and sums."""
