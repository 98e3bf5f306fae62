"""The baselines for noisy labels."""
