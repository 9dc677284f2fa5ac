"""Scores of predictions against the true labels."""
