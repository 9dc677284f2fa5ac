"""What every compiled kernel stands on: its types, its cache, machine instructions and threads."""
