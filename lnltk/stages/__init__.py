"""A function per command. Each reads artifacts, writes one, and returns its results."""
