"""A file's rows as a model takes them: which column is for what, and which rows are examples."""
