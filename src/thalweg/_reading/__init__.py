"""Files to Arrow batches. Cells arrive as they were written; `_schema` decides what they mean."""

from thalweg._reading.options import ReadOptions
from thalweg._reading.source import Source, open_source
from thalweg._reading.svmlight import sparse_matrix

__all__ = ["ReadOptions", "Source", "open_source", "sparse_matrix"]
