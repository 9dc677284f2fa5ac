"""What a model leaves out when it is stored, so that its file spells nothing from a single training row."""

from dataclasses import replace

import numpy as np

from thalweg._features.encoder import Encoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._model.counts.feature_counts import FeatureCounts


def for_storage(encoder: Encoder, counts: FeatureCounts | None = None) -> Encoder:
    """The encoder, spelling only the terms that were counted in two rows, and with no cell in its notes.

    It predicts the same, since a term is known by its hash. The counts are of distinct rows, so a row that
    was copied, or trained on again, is still one row. Categories are settled when they are fitted.
    """
    shared = np.empty(0, np.int64)
    if counts is not None and len(counts.totals) >= len(counts.inputs):
        shared = counts.inputs[counts.totals[: len(counts.inputs)] > 1]
    encoders = [
        own.spelling_only(shared[(shared >= start) & (shared < start + own.width)] - start)
        if isinstance(own, TextEncoder)
        else own
        for own, start in zip(encoder.encoders, encoder.starts, strict=False)
    ]
    columns = [replace(column, note=column.note.without_cells()) for column in encoder.columns]
    return replace(encoder, columns=columns, encoders=encoders)


def spelled_by(stored: Encoder, fresh: Encoder) -> Encoder:
    """A checkpoint's encoder, with its terms spelled as in one that was just fitted on the same rows."""
    texts = dict(zip((column.name for column in fresh.used), fresh.encoders, strict=False))
    encoders = [
        own.spelled_by(other) if isinstance(own, TextEncoder) and isinstance(other, TextEncoder) else own
        for own, other in zip(
            stored.encoders, (texts.get(column.name) for column in stored.used), strict=False
        )
    ]
    return replace(stored, encoders=encoders)
