"""Columns to the matrices that a network takes."""
