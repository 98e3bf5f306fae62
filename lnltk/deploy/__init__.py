"""A trained model at work on raw inputs: in memory, or as an ONNX export.

Nothing here imports torch until a model needs it.
"""
