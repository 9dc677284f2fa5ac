"""`thalweg.load` and `thalweg.train`: estimators that come from files."""

import os
from dataclasses import fields
from typing import Any

from thalweg._errors import InputError
from thalweg._estimators.base import Estimator
from thalweg._estimators.classifier import Classifier
from thalweg._estimators.regressor import Regressor
from thalweg._files.layout import TrainingFiles
from thalweg._jobs.read import Paths
from thalweg._model.io.file import read_model
from thalweg._model.model import Model
from thalweg._reading import ReadOptions
from thalweg._reading.source import expand

_READING = ("format", "delimiter", "encoding", "skip", "header", "quotes", "sheet")
_OF_FILES = {field.name for field in fields(TrainingFiles)} - {"paths", "reading", "described"}


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Open a model that `save` or `thalweg train` wrote.

    No code in the file is run. A program that only predicts starts sooner with `Predictor`.

    Parameters
    ----------
    path : path
        The model file.

    Returns
    -------
    Classifier or Regressor
        Fitted, and with the parameters that it was trained with.

    Examples
    --------
    >>> import thalweg
    >>> texts = ["a joy", "a bore", "what a joy", "such a bore"]
    >>> thalweg.Classifier(random_state=0).fit(texts, ["good", "bad"] * 2).save("films.thalweg")
    >>> thalweg.load("films.thalweg").predict(["pure joy"]).tolist()
    ['good']
    """
    return _estimator_of(read_model(path))


def train(files: Paths, target: str | None = None, **settings: Any) -> Classifier | Regressor:
    """Train a model on files, as `thalweg train` does.

    The target's values decide between classes, several labels a row and a number. Files that do not fit in
    memory are streamed. With ``random_state=0``, the model is the one that the command saves.

    Parameters
    ----------
    files : path or list of paths
        Files, folders or patterns, in any format that `read` takes.
    target : str, optional
        The column to predict. fastText's and svmlight's formats and a folder of texts need none.
    **settings
        Any parameter of `Classifier`, any keyword of `read`, and these, which are the command's flags:

        - ``task``: "classification", "multilabel" or "regression", in place of the guess.
        - ``label_separator``: what joins a row's several labels, such as "|".
        - ``ignore``: columns not to learn from.
        - ``weight``: the column of each row's weight.
        - ``validation``: files to use as the held-out rows.
        - ``unlabelled``: files of more rows, for the `teacher` to label.
        - ``groups`` (or ``group``), ``time``: a column by which to hold out whole groups, or the latest rows.
          ``time=False`` holds out rows at random, even if they are in date order.
        - ``folds``: also cross-validate, over this many folds.
        - ``from_model``: a model, or its path, to go on training.
        - ``stream``: True trains from a cache on disk, and False in memory.
        - ``scheduler``: the address of a Dask cluster to train on.

    Returns
    -------
    Classifier or Regressor
        The fitted model, which is not saved until you call its `save`.

    Examples
    --------
    >>> import pathlib, thalweg
    >>> rows = "text,verdict\\na joy,good\\na bore,bad\\nwhat a joy,good\\nsuch a bore,bad\\n"
    >>> _ = pathlib.Path("films.csv").write_text(rows)
    >>> model = thalweg.train("films.csv", target="verdict", random_state=0)
    >>> model.predict(["pure joy"]).tolist()
    ['good']
    """
    from thalweg._jobs.train import train
    from thalweg._training.progress import Observer, Printer

    settings = {name: value for name, value in settings.items() if value is not None}
    if "groups" in settings:
        settings["group"] = settings.pop("groups")
    reading = ReadOptions(**{name: settings.pop(name) for name in _READING if name in settings})
    own = {name: settings.pop(name) for name in _OF_FILES & settings.keys()}
    own |= {
        "validation": expand(own.get("validation", [])),
        "unlabelled": expand(own.get("unlabelled", [])),
        "ignore": [ignored] if isinstance(ignored := own.get("ignore", []), str) else list(ignored),
    }
    earlier, folds = settings.pop("from_model", None), settings.pop("folds", None)
    result = train(
        TrainingFiles(expand(files), reading, target, **own),
        {name: value for name, value in settings.items() if not (isinstance(value, str) and value == "auto")},
        Printer() if settings.get("verbose") else Observer(),
        earlier=None if earlier is None else model_of(earlier),
        folds=folds,
    )
    local = {name: settings[name] for name in ("n_jobs", "verbose", "device") if name in settings}
    return _estimator_of(result.model).set_params(**local)


def model_of(model: Any) -> Model:
    """The model in an estimator, in a `Predictor` or in a file."""
    if isinstance(model, str | os.PathLike):
        return read_model(model)
    if isinstance(
        found := model._fitted if isinstance(model, Estimator) else getattr(model, "_model", None), Model
    ):
        return found
    raise InputError(f"A {type(model).__name__} is no Thalweg model. Give a fitted one, or the path of one.")


def _estimator_of(model: Model) -> Classifier | Regressor:
    return (Regressor() if model.labels.task == "regression" else Classifier())._adopt(model)
