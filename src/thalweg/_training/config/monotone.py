"""`monotone`: finding the columns that it names, and refusing what has no order."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from thalweg._errors import InputError
from thalweg._features.encoder import Encoder, numbered_columns
from thalweg._features.fitter import TableFitter
from thalweg._messages import ColumnName, Parameter
from thalweg._schema.column import Column, role_setting, used_places
from thalweg._schema.matching import find_column
from thalweg._targets.labels import Labels
from thalweg._training.config.options import Options
from thalweg._wording import listed, quoted

_MONOTONE = Parameter("monotone")


def with_directions(
    fitter: TableFitter, options: Options, parse: Callable[[Any], TableFitter]
) -> TableFitter:
    """The fitter with its monotone columns. `parse` reads the table again with other roles.

    Numbers that were taken for codes or identifiers are read as numbers, unless the caller gave their role.
    """
    columns = fitter.columns or numbered_columns(fitter.matrix.x.shape[1] if fitter.matrix else 0)
    asked = _by_place(options.monotone or {}, columns, fitter.named)
    roles = dict(options.roles) if isinstance(options.roles, Mapping) else {}
    given = _by_place(roles, columns, fitter.named)
    if others := [place for place in asked if columns[place].role not in ("number", "date")]:
        if fixed := [place for place in others if place in given]:
            raise _without_order(columns[fixed[0]])
        try:
            fitter = parse(roles | {columns[place].name: "number" for place in others})
        except InputError:
            raise _without_order(columns[others[0]]) from None
        if unclear := [place for place in others if fitter.columns[place].note]:
            raise _without_order(columns[unclear[0]])
    return replace(fitter, monotone=_among_used(asked, fitter.columns or columns))


def check_monotone(options: Options, labels: Labels, earlier: Encoder | None) -> None:
    """Refuses what cannot be monotone. `earlier` is the encoder of a model that goes on training."""
    if earlier and options.monotone is not None:
        columns = earlier.columns or numbered_columns(earlier.n_inputs)
        if _among_used(_by_place(options.monotone, columns, earlier.named), columns) != earlier.monotone:
            cure = ". Leave it as the model has it, or train a new model."
            raise InputError("A model that goes on training cannot change ", _MONOTONE, cure)
    if not (earlier.monotone if earlier else any((options.monotone or {}).values())):
        return
    if labels.task not in ("regression", "binary"):
        found = "several labels a row" if labels.task == "multilabel" else f"{len(labels.classes):,} classes"
        cause = f" is for a number or for two classes, and this target has {found}, which have no order."
    elif options.output_activation == "softmax":
        cause = " cannot hold under a softmax, where one output falls as another rises. Choose another."
    elif isinstance(options.init, tuple):
        cause = " sets the signs of the weights, so it cannot start from given ones. Leave init out."
    elif "activation" in options.custom:
        cause = " needs an activation that never falls. Choose a named one."
    else:
        return
    raise InputError(_MONOTONE, cause)


def _by_place(values: Mapping[Any, Any], columns: list[Column], named: bool) -> dict[int, Any]:
    """Where columns have no names, an integer counts from 0."""
    names, found = [column.name for column in columns], {}
    for name, value in values.items():
        if not named and not isinstance(name, str) and name in range(len(names)):
            place: int | None = int(name)
        else:
            place = names.index(str(name)) if str(name) in names else find_column(names, str(name))
        if place is None:
            cause = f" names {quoted(name)}, which is no input column. They are {listed(names, 40)}."
            raise InputError(_MONOTONE, cause)
        found[place] = value
    return {place: value for place, value in found.items() if value}


def _among_used(asked: dict[int, int], columns: list[Column]) -> tuple[tuple[int, int], ...]:
    return tuple((k, int(asked[place])) for k, place in enumerate(used_places(columns)) if place in asked)


def _without_order(column: Column) -> InputError:
    role = "ignored" if column.role == "ignore" else f"a {column.role}"
    return InputError(
        *(_MONOTONE, " is for numbers and dates, and column ", ColumnName(column.name), f" is {role}. "),
        *("Leave it out or, if it holds numbers, use ", role_setting(column.name, "number"), "."),
    )
