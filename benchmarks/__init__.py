"""Measurements that take their data's path as an argument. Run each as `python -m benchmarks.X`."""
