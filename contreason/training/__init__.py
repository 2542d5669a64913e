"""The one training loop, and the objective that it minimises."""
