"""A file that describes each class in plain words."""

import re

from thalweg._errors import InputError
from thalweg._reading import ReadOptions, open_source
from thalweg._schema.cells import as_strings, plain

_HEADINGS = re.compile(r"(?i)\b(label|class|category|name|description|meaning|text)s?\b")


def read_descriptions(path: str, encoding: str, target: str | None) -> tuple[dict[str, str], str | None]:
    """Each class's description, and the heading over the classes, if there is one.

    The file has a row for each class, with or without a header, or else one record with a field for each.
    """
    source = open_source([path], ReadOptions(encoding=encoding))
    table = source.read().drop_columns(source.spare)
    names, heading = table.column_names, None
    columns = [as_strings(plain(cells)).fill_null("").to_pylist() for cells in table.columns]
    if len(table) == 1 and all(" " in cells[0].strip() for cells in columns):
        rows = [(name, cells[0]) for name, cells in zip(names, columns, strict=True)]
    elif len(names) == 2:
        sizes = [sum(map(len, cells)) for cells in columns]
        # The classes come first, unless the format or a heading says otherwise, or they are longer.
        named = source.target or target
        swapped = sizes[0] > 2 * sizes[1] or names[0].lower() in ("description", "meaning")
        first = names.index(named) if named in names else int(swapped)
        rows = list(zip(columns[first], columns[1 - first], strict=True))
        if named in names or _is_header(names[first], names[1 - first], columns[1 - first]):
            heading = names[first]
        else:
            rows.insert(0, (names[first], names[1 - first]))
    else:
        raise InputError(f"{source.name} needs two columns: each class, and a line that describes it.")
    described: dict[str, str] = {}
    for label, text in ((label.strip(), text.strip()) for label, text in rows if f"{label}{text}".strip()):
        if not (label and text):
            missing = f"no description of {label!r:.80}" if label else f"no class for {text!r:.80}"
            raise InputError(f"{source.name} has {missing}. Fill it in, or remove the row.")
        described[label] = f"{described.get(label, '')} {text}".strip()
    return described, heading


def _is_header(label: str, text: str, others: list[str]) -> bool:
    """A heading is a usual one, or a single word above descriptions of several."""
    usual = _HEADINGS.fullmatch(label) or (_HEADINGS.search(text) and len(text.split()) < 3)
    return bool(usual) or (" " not in text and any(" " in own.strip() for own in others))
