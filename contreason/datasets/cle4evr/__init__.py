"""The kind `scenes`: CLE4EVR, rendered with Mitsuba."""
