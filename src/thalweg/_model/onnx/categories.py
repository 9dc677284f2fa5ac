"""Recognising a category in a graph, as nearly as ONNX's string operators can follow `category_key`."""

import re
import unicodedata
from functools import reduce

import numpy as np

from thalweg._features.categorical import CategoryEncoder
from thalweg._model.onnx.graph import Value
from thalweg._schema.categories import TRUTHS, category_key

_MOST_WORDS = 8  # past which the rest of a cell must have single spaces
_NUMBER = r"-?0*[0-9]{1,15}(\.[0-9]{0,20})?(e[+-][0-9]{1,2})? *"


def category_places(encoder: CategoryEncoder, cells: Value) -> Value:
    """Each cell's place among the categories. A gap comes after them, and then any unknown one."""
    graph, unknown = cells.graph, encoder.width
    parts = min(max((len(key.split()) for key in encoder.keys), default=1), _MOST_WORDS) + 1
    # The operators fail on no rows, and split into as many parts as any cell has. So one cell has enough.
    cells = cells.op("Concat", ["\t\n\r\xa0".join("x" * (parts + 1))], axis=0)
    for space in "\t\n\r\xa0":
        cells = _rejoined(cells, parts + 1, delimiter=space)
    cells = _rejoined(cells, parts).op("StringNormalizer", case_change_action="LOWER", locale="C")[:-1]

    def as_rejoined(cell: str) -> str:
        words = cell.split(maxsplit=parts - 1)
        return " ".join(words) + " " * (parts + 1 - max(len(words), 1))

    forms = {"": len(encoder.keys)} | _spellings(encoder)
    places = cells.look_up({as_rejoined(form): place for form, place in forms.items()}, unknown)
    numbers = {
        float(form): place
        for form, place in forms.items()
        if re.fullmatch(_NUMBER, form) and category_key(form) == form
    }
    if not numbers:
        return places
    numeric = cells.op("RegexFullMatch", pattern=_NUMBER, dtype=bool) & places.equals(unknown)
    values = graph.op("Where", numeric, cells, np.array("0", object), dtype=object).astype(np.float64)
    return places.unless(numeric, values.look_up(numbers, unknown))


def _rejoined(cells: Value, parts: int, **delimiter: str) -> Value:
    """Each cell split into so many parts, with a space after each. No `delimiter` means any run of spaces."""
    graph = cells.graph
    pieces, _ = graph.results("StringSplit", [cells], [object, np.int64], maxsplit=parts - 1, **delimiter)
    pieces = pieces.op("StringConcat", " ")
    columns = (graph.op("Gather", pieces, place, axis=1) for place in range(parts))
    return reduce(lambda left, right: left.op("StringConcat", right), columns)


def _spellings(encoder: CategoryEncoder) -> dict[str, int]:
    """Each category's likely spellings in lower case. Some runtimes lower only the ASCII letters."""
    places: dict[str, int] = {}
    for place, (key, usual) in enumerate(zip(encoder.keys, encoder.spellings, strict=True)):
        forms = {key, usual, key.replace(".", ","), *TRUTHS, *TRUTHS.values()} if usual else set()
        if not (key + usual).isascii():
            forms |= {change(form) for form in forms for change in (str.upper, str.title, str.capitalize)}
            forms |= {unicodedata.normalize("NFD", form) for form in forms}
        for form in sorted(forms):
            if encoder.place(form) == place:
                places |= dict.fromkeys((form.encode().lower().decode(), form.lower()), place)
    return places
