"""The kinds of task that bring their own data, each whole in its folder."""
