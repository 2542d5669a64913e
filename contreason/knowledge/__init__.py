"""The knowledge base, and what its data alone settles. No torch."""
