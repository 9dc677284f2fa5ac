"""The flags of `train`, and the files that it writes."""
