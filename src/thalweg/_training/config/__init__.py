"""What the caller asked for, and how each "auto" is resolved."""
