"""What a column is: its role, and how its numbers, dates and categories are spelled."""
