"""Labels and numbers to the targets that a loss takes, and back."""
