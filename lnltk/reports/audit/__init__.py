"""What an audit found, in figures, in words and as a page."""
