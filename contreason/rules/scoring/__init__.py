"""How well decisions agree with labels and with rules."""
