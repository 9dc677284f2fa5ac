"""What `thalweg predict` writes and `thalweg serve` sends, so that the two cannot differ."""
