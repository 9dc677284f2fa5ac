"""What can be asked of a prediction, and whether a model can give it."""

from dataclasses import dataclass

from thalweg._errors import InputError
from thalweg._messages import Message, Parameter
from thalweg._targets.labels import Labels
from thalweg._wording import listed, quoted


@dataclass(frozen=True)
class AnswerOptions:
    """Each is a flag of `predict` and `serve`, and a key of a request to the server."""

    probabilities: bool = False
    label: str | None = None
    threshold: float | None = None
    min_confidence: float | None = None
    top: int | None = None
    reasons: int | None = None
    interval: float | None = None
    supporting: bool = False

    def check(self, labels: Labels) -> None:
        if labels.task == "regression":
            for name in ("probabilities", "label", "min_confidence", "top", "supporting"):
                if getattr(self, name) is not getattr(AnswerOptions, name):
                    cause = " is for models of classes, and this one predicts a number. Leave it out."
                    raise InputError(Parameter(name), cause)
        if self.label is None:
            check_threshold(labels, self.threshold)
        elif labels.place(self.label) < 0:
            cure = f"The model's classes are {listed(list(labels.classes), 40)}."
            raise InputError(Parameter("label"), f" cannot be {quoted(self.label)}. {cure}")
        _check_probability("threshold", self.threshold)
        _check_probability("min_confidence", self.min_confidence)
        for name in ("top", "reasons"):
            if (count := getattr(self, name)) is not None and not 1 <= count <= 1000:
                raise InputError(Parameter(name), f" cannot be {count}. Give 1 to 1000, such as 3.")
        if self.supporting and not self.reasons:
            raise InputError(
                Parameter("supporting"), " picks among the reasons. Add ", Parameter("reasons", 3), "."
            )
        if self.interval is not None and not 0 < self.interval < 1:
            cure = "Give the share of rows to cover, between 0 and 1, such as 0.9."
            raise InputError(Parameter("interval"), f" cannot be {self.interval:g}. {cure}")


def check_threshold(labels: Labels, threshold: float | None) -> None:
    if threshold is not None and labels.task not in ("binary", "multilabel"):
        cure = Message(
            *("To predict, name its class with ", Parameter("label")),
            *(", or use ", Parameter("min_confidence"), " to leave unsure rows empty."),
        )
        raise InputError(
            Parameter("threshold"),
            " is for models of two classes and multi-label ones. ",
            cure if labels.task == "multiclass" else "Leave it out.",
        )
    _check_probability("threshold", threshold)


def _check_probability(name: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        cure = "Give a probability from 0 to 1, such as 0.8."
        raise InputError(Parameter(name), f" cannot be {value:g}. {cure}")
