"""Choosing a recipe and running it."""
