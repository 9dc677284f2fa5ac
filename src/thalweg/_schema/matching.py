"""Finding a training table's columns again in a later table."""

from collections.abc import Sequence

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._schema.categories import folded
from thalweg._schema.cells import plain
from thalweg._schema.column import Column, used_places
from thalweg._schema.frames import is_unnamed
from thalweg._schema.nested import inner_cells, outer_names
from thalweg._schema.respelling import respelled
from thalweg._wording import listed, quoted


def find_column(names: Sequence[str], name: str) -> int | None:
    """The position of `name`: as written if it is there, otherwise without regard to case and padding."""
    if name in names:
        return names.index(name)
    key = folded(name)
    places = [place for place, other in enumerate(names) if folded(other) == key]
    if len(places) > 1:
        raise InputError(
            f"Column {quoted(name)} could be any of {listed([names[place] for place in places])}. Rename one."
        )
    return places[0] if places else None


def match_columns(table: pa.Table, columns: Sequence[Column]) -> list[pa.Array]:
    """The table's cells for each column that is not ignored, in the order of the network's inputs."""
    used = [columns[place] for place in used_places(columns)]
    unnamed = is_unnamed(table)
    if unnamed and table.num_columns < len(columns) and any(map(pa.types.is_nested, table.schema.types)):
        outer = list(
            dict.fromkeys(column.inside or [column.name, *outer_names(column.name)][-1] for column in columns)
        )
        if table.num_columns == len(outer):
            table = table.rename_columns(outer).replace_schema_metadata(None)
    if is_unnamed(table):
        places = _by_position(table, columns, used)
    else:
        places = _by_name(table := _with_inner_columns(table, columns), columns, used)
    arrays = table.columns
    return respelled([plain(arrays[place]) for place in places], used, unnamed)


def has_column(names: Sequence[str], name: str) -> bool:
    """Whether a column is among `names`, or could be inside one of them."""
    return any(find_column(names, own) is not None for own in (name, *outer_names(name)))


def _with_inner_columns(table: pa.Table, columns: Sequence[Column]) -> pa.Table:
    """The table, with those of `columns` that stand inside its objects and lists."""
    names, wanted = table.column_names, dict[str, list[Column]]()
    given, trained = set(names), {column.name for column in columns if column.role != "ignore"}
    for column in columns:
        if column.name not in given and (outers := outer_names(column.name)):
            found = (own for own in outers if own not in trained and find_column(names, own) is not None)
            if (outer := next(found, None)) and find_column(names, column.name) is None:
                wanted.setdefault(outer, []).append(column)
    arrays = table.columns
    for outer, inner in wanted.items():
        if any(column.role != "ignore" for column in inner):
            arrays += inner_cells(arrays[find_column(names, outer)], outer, [own.name for own in inner])
            names += [column.name for column in inner]
    return pa.Table.from_arrays(arrays, names) if wanted else table


def _by_position(table: pa.Table, columns: Sequence[Column], used: list[Column]) -> Sequence[int]:
    width = table.num_columns
    if width == len(columns):
        return used_places(columns)
    if width == len(used) == 1 and used[0].role == "text":
        return [0]
    raise InputError(
        f"X has {width} features, but the model is expecting {len(columns)} features as input: "
        f"{listed([column.name for column in columns], 40)}. "
        "Pass them in that order, or in a table with names."
    )


def _by_name(table: pa.Table, columns: Sequence[Column], used: list[Column]) -> Sequence[int]:
    names = table.column_names
    exact = {name: place for place, name in enumerate(names)}
    if all(column.name in exact for column in used):
        return [exact[column.name] for column in used]
    trained = [column.name for column in columns]
    # A column that training knew by its exact name cannot stand in for one that differs from it in case.
    spoken_for = set(trained)
    free = [name for name in names if name not in spoken_for]
    alike: dict[str, list[str]] = {}
    for name in free:
        alike.setdefault(folded(name), []).append(name)
    places, missing = [], []
    for column in used:
        if column.name in exact:
            places.append(exact[column.name])
        elif (place := find_column(twins := alike.get(folded(column.name), []), column.name)) is not None:
            places.append(exact[twins[place]])
        else:
            missing.append(column.name)
    if not missing:
        return places
    had_no_names = trained == ["text"] or trained == [str(number + 1) for number in range(len(trained))]
    if had_no_names and len(free) == len(names) == len(columns):
        return _by_position(table, columns, used)
    raise InputError(
        f"The model needs the column{'s' * (len(missing) > 1)} {listed(missing, 40)}, which "
        f"{'are' if len(missing) > 1 else 'is'} missing. The columns here are {listed(names, 40)}."
    )
