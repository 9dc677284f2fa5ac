"""Explanations, the report and the explorer."""
