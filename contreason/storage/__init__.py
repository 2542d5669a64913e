"""Run folders, results and checkpoints, each written whole or not at all."""
