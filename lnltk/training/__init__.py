"""The training loop, and the batches, devices and random streams that feed it."""
