"""A batch of tensors from the user's own loop, in place of the stored individuals."""
