"""The baselines for candidate sets."""
