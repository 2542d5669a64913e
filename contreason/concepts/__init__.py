"""Learning concepts from labels, stage by stage."""
