"""Moved to `thalweg._answers`."""

from thalweg._answers.options import checked_threshold

__all__ = ["checked_threshold"]
