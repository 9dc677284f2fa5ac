"""The kernels' matrix products equal NumPy's, at every size of edge, and stay within their result."""

import numpy as np
import pytest

from thalweg._compiled.jit import Float32s, kernel
from thalweg._compiled.products import MOST_TILED, blas_address, multiply, multiply_by_transpose

SHAPES = [
    (1, 1, 1),
    (3, 5, 15),
    (9, 16, 16),
    (7, 33, 17),
    (13, 48, 64),
    (32, 19, 149),
    (5, 600, MOST_TILED // 500),
]


@kernel
def product(
    form: int,
    blas: int,
    rows: int,
    inner: int,
    columns: int,
    a: Float32s,
    b: Float32s,
    c: Float32s,
    spare: Float32s,
) -> None:
    if form == 2:
        multiply_by_transpose(blas, (rows, inner, columns), a, b, c, spare)
    else:
        multiply(blas, (rows, inner, columns), a, rows if form else inner, form == 1, b, c)


@pytest.mark.parametrize("form", [0, 1, 2], ids=["AB", "AtB", "ABt"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_products_equal_numpy(shape, form):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(size, np.float32) for size in (shape[:2], shape[1:]))
    c, spare = np.full(shape[0] * shape[2] + 64, np.nan, np.float32), np.empty(4096, np.float32)
    stored = (a.T if form == 1 else a).flatten(), (b.T if form == 2 else b).flatten()
    product(form, blas_address(), *shape, *stored, c, spare)
    np.testing.assert_allclose(c[:-64], (a @ b).ravel(), atol=1e-3)
    assert np.isnan(c[-64:]).all()
