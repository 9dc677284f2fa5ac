"""Training on a Dask cluster. Only a run on one imports this package, and with it Dask."""
