"""Resuming from format 1, which has no encoder or recipe: this release must arrive at the same ones."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from thalweg._features.dates import DateEncoder, DateFitter
from thalweg._features.fitter import TableFitter
from thalweg._features.matrices import stored_as
from thalweg._features.numeric import NumberEncoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._model.recipe import Recipe
from thalweg._schema.column import used_places
from thalweg._schema.dates import read_dates
from thalweg._training.config.resolve import resolve
from thalweg._training.data.dataset import Dataset, assemble, encode
from thalweg._training.data.split import split_rows
from thalweg._training.optimize.checkpoint_file import SavedStage
from thalweg._training.optimize.loop import TrainState, validation_logits
from thalweg._training.optimize.problem import set_up
from thalweg._training.progress import Log

_TABLE_RECIPE = {"gate_rate": 0.0, "weight_decay": 0.1}
_ROUNDING = 3e-5  # of the held-out loss


def as_in_format_1(stage: str, dataset: Dataset, recipe: Recipe, log: Log) -> tuple[Dataset, Recipe]:
    """The stage as format 1's release had it: with every category, numbers for identifiers, times in UTC
    and columns in the table's order, but no trends, gates, linear path or floor."""
    named = {column.name: "number" for column in dataset.fitter.columns if column.note.kind == "names"}
    data = _in_utc(with_roles(dataset, named))
    rare = [own for own in getattr(data.fitter, "fitters", ()) if getattr(own, "fewest_rows", 1) > 1]
    for own in rare:
        own.fewest_rows = 1
    if rare or data is not dataset:
        dataset = encode(data, split_rows(data, log) if stage == "Training" else data.split, log)
    if stage == "Training" and (data := in_order(dataset, {})) is not dataset:
        dataset = encode(data, split_rows(data, log), log)
    x = dataset.examples.x
    encoder = replace(dataset.encoder, encoders=list(map(_without_trends, dataset.encoder.encoders)))
    if any(isinstance(own, NumberEncoder | DateEncoder) for own in encoder.encoders):
        x = stored_as(encoder.transform(dataset.X, dataset.options.threads), sparse.issparse(x))
    scale = dataset.scale and replace(dataset.scale, floor=False)
    dataset = assemble(dataset, dataset.split, encoder, x, scale, dataset.balance, log)
    if stage == "Training":
        recipe = resolve(
            dataset.options, replace(dataset.traits, variation=_TABLE_RECIPE if recipe.gate_rate else {})
        )
    return dataset, replace(recipe, linear_units=0)


def with_roles(data: Dataset, roles: dict[str, str]) -> Dataset:
    """The dataset parsed again, if an earlier release gave its columns other roles than this one does."""
    fitter, options = data.fitter, data.options
    found = {column.name: column.role for column in fitter.columns}
    if not isinstance(fitter, TableFitter) or roles.items() <= found.items():
        return data
    changed = {name: role for name, role in roles.items() if found.get(name) != role}
    asked = (dict(options.roles) if isinstance(options.roles, Mapping) else {}) | changed
    spelling = options.decimal or "auto", options.date_order or "auto"
    parsed = TableFitter.parse(data.X, asked, options.textbook, options.threads, *spelling)
    return replace(data, fitter=replace(parsed, embedding=fitter.embedding))


def _in_utc(data: Dataset) -> Dataset:
    fitter = data.fitter
    if not isinstance(fitter, TableFitter) or not any(column.zone for column in fitter.used):
        return data
    fitters = [
        DateFitter(read_dates(data.X[column.name], replace(column, zone=""))) if column.zone else own
        for column, own in zip(fitter.used, fitter.fitters, strict=True)
    ]
    columns = [replace(column, zone="") for column in fitter.columns]
    return replace(data, fitter=replace(fitter, columns=columns, fitters=fitters))


def in_order(data: Dataset, orders: dict[str, int]) -> Dataset:
    """With the columns sorted by `orders` among the inputs. Those that tie are as the table has them."""
    fitter = data.fitter
    if not isinstance(fitter, TableFitter) or fitter.matrix or fitter.embedding:
        return data
    columns = [replace(column, order=orders.get(column.name, 0)) for column in fitter.columns]
    before, after = used_places(fitter.columns), used_places(columns)
    if before == after:
        return data
    fitters = dict(zip(before, fitter.fitters, strict=True))
    texts = dict(zip((place for place in before if columns[place].role == "text"), fitter.texts, strict=True))
    moved = [fitters[place] for place in after], [texts[place] for place in after if place in texts]
    return replace(data, fitter=replace(fitter, columns=columns, fitters=moved[0], texts=moved[1]))


def _without_trends(own: Any) -> Any:
    if isinstance(own, DateEncoder):
        return replace(own, encoders=tuple(map(_without_trends, own.encoders)))
    return replace(own, reach=0.0) if isinstance(own, NumberEncoder) else own


def fits_format_1(stage: str, saved: SavedStage, dataset: Dataset, recipe: Recipe) -> bool:
    """A text's inputs differ in their last bit from one compiler to another, which no digest allows for."""
    network = recipe.network(dataset.encoder.n_inputs, dataset.labels.outputs)
    if [len(member.theta) for member in saved.state.members] != [network.n_parameters] * recipe.members:
        return False
    if stage != "Training" or saved.digest == _digest(dataset):
        return True
    has_text = any(isinstance(own, TextEncoder) for own in dataset.encoder.encoders)
    return has_text and _scores_as_it_did(saved.state, dataset, recipe)


def _scores_as_it_did(state: TrainState, dataset: Dataset, recipe: Recipe) -> bool:
    """Terms are numbered and scaled by all the training rows, so the held-out loss depends on those too."""
    problem = set_up(dataset, recipe)
    if not (state.best and state.kept and problem.validator):
        return False
    z, centre = validation_logits(state.kept, problem), problem.validator.centre
    loss = problem.validator.loss(centre + np.float32(state.inverse_temperature) * (z - centre))
    return math.isclose(loss, state.best.loss, rel_tol=_ROUNDING)


def _digest(dataset: Dataset) -> str:
    digest = hashlib.blake2b(repr((dataset.labels.classes, dataset.total_rows)).encode())
    for examples in filter(None, (dataset.examples, dataset.validation)):
        parts: list[Any] = [examples.x, examples.y, examples.weight, dataset.rows]
        for part in (part for part in parts if part is not None):
            for array in (part.indptr, part.indices, part.data) if sparse.issparse(part) else [part]:
                digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
