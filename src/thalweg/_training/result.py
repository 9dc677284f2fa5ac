"""What a fit hands back."""

from dataclasses import dataclass

from thalweg._model.model import LabelledData, Model
from thalweg._training.config.warm_start import WarmStart


@dataclass(frozen=True)
class FitResult:
    model: Model
    held_out: LabelledData | None = None  # if the options asked for a report
    next_start: WarmStart | None = None  # after `partial_fit`, with the optimizer's sums
