"""Experiment grids: the file that describes one, the steps that it becomes, and their state."""
