"""Real Logic."""
