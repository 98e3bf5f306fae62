"""The code that is written out beside an ONNX export, and runs where lnltk is not installed.

It is copied by `bundling`, with whatever it uses of lnltk. So it may use only what needs neither
torch nor h5py.
"""
