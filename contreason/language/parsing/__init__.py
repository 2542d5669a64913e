"""From `.fol` text to the syntax tree."""
