"""From the files and flags of `train` to a run of the pipeline."""
