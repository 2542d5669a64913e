"""From labels, runs and graphs back to knowledge: defaults with exceptions, written as `.fol`."""
