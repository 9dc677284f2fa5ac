"""From encoded rows to trained weights."""
