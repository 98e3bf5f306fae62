"""The sentences of a verdict, by subject."""
