"""Learning from rules, stage by stage."""
