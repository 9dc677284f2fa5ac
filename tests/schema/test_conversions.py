import numpy as np
import pyarrow as pa
import pytest

from thalweg._schema.cells import as_numpy, from_numpy


@pytest.mark.parametrize("dtype", [bool, np.int32, np.int64, np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("rows", [0, 1, 29])
def test_the_conversions_that_spare_pandas_agree_with_arrows_own(dtype, rows):
    values = np.random.default_rng(rows).integers(0, 3, 2 * rows).astype(dtype)[::2]
    missing = np.arange(rows) % 3 == 0
    assert from_numpy(values).equals(pa.array(values))
    assert from_numpy(values, missing).equals(pa.array(values, mask=missing))
    for array in pa.array(values), pa.array(values)[11:], pa.array(values, mask=missing):
        np.testing.assert_array_equal(as_numpy(array), array.to_numpy(zero_copy_only=False), strict=True)
