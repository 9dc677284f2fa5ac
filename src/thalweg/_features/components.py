"""Rows as a few dense numbers each, by which a teacher or a search for topics compares them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vectors = NDArray[np.float32]


def unit_rows(vectors: Vectors) -> Vectors:
    """Each row at unit length, or still at zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))


def main_directions(x: Any, most: int) -> Vectors:
    """(columns, at most `most`): the right singular vectors of a sparse matrix, or a dense one's PCA axes."""
    if not min(x.shape):
        return np.zeros((x.shape[1], 1), np.float32)
    if sparse.issparse(x):
        from sklearn.utils.extmath import randomized_svd

        return np.ascontiguousarray(randomized_svd(x, min(most, *x.shape), n_iter=3, random_state=0)[2].T)
    centred = x - x.mean(axis=0)
    return np.ascontiguousarray(np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :most])


def components(x: Any, fitted: NDArray[np.bool_], most: int) -> Vectors:
    """Every row on the main directions of the `fitted` rows, which then have mean 0 and total variance 1."""
    projected = x @ main_directions(x[fitted], most)
    projected -= projected[fitted].mean(axis=0)
    return projected / np.sqrt(projected[fitted].var(axis=0).sum() + np.float32(1e-12))
