"""A lesson: what it can touch, what it trains, what it remembers, and what it changed."""
