"""The search for the shortest defaults that explain some rows. It knows nothing of `.fol`."""
