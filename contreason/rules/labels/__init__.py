"""Learning from columns of labels."""
