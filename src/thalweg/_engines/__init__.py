"""Interchangeable ways to run batches of descent."""
