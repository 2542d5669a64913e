"""What is wrong or doubtful in a knowledge base, as far as its data shows."""
