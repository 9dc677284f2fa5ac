"""Columns to the inputs that a network takes."""
