"""Learn from labels that are wrong, ambiguous or disputed."""

__version__ = "0.1.0"
