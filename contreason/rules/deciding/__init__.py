"""From beliefs about rows to decisions that obey the rules, and their reasons."""
