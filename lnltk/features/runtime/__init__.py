"""Encoders on a CPU, through ONNX Runtime.

`conversion` turns a torch module into an ONNX graph, and `int8` quantises that. `cache` keeps both
beside the downloaded weights, so that later runs start without torch. `sessions` runs them.
"""
