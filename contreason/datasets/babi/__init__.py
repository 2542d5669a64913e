"""The kind `stories`: bAbI."""
