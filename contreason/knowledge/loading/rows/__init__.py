"""What a domain's tables give it: rows, features and labels."""
