"""What lnltk writes for people to read."""
