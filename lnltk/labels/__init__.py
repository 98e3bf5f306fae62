"""Tensor maths on labels and predictions. Nothing here reads a file."""
