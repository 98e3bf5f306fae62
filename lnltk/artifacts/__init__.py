"""The four HDF5 artifacts. No other package imports h5py."""
