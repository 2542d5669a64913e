"""Variables to tensors of individuals, and atoms to the networks' logits."""
