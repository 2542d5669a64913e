"""The kind `stream`: tables and rules that arrive in stages."""
