"""Training and predicting on a Dask cluster. Only `collections` may be imported without Dask."""
