"""What a continual strategy trains."""
