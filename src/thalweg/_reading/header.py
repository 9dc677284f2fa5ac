"""Finding the header among a table's first rows, and naming the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from thalweg._reading.files import Reader, excerpt
from thalweg._reading.limits import check_columns

Rows = Sequence[Sequence[str]]

MAX_TITLE_ROWS = 50
_ANSWER_KINDS = {"Response", "Open-Ended Response", "Other (please specify)"}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def row_with_names(rows: Rows, names: Sequence[str]) -> int | None:
    """The first row that holds most of `names`."""
    wanted = {name_key(name) for name in names if not name.isdigit()}
    longest = 1000 + 4 * max(map(len, wanted), default=0)  # past which a cell is not worth folding
    found = []
    for row in rows[:MAX_TITLE_ROWS] if wanted else ():
        found.append(wanted.intersection(name_key(cell) for cell in row if len(cell) <= longest))
        if found == [wanted]:
            return 0
    best = max(found, key=len, default=None)
    if not best:
        return None
    index = found.index(best)
    # A word that comes again and again further down is a value, such as a class, and no column's name.
    return index if index == 0 or len(best) > 1 or found.count(best) == 1 else None


def find_header(rows: Rows, expected: Sequence[str]) -> int:
    """The index of the header: the row with the expected names, or else the first that spans the table."""
    named = row_with_names(rows, expected)
    if named is not None:
        return named
    used = [row for row in rows if filled(row)]
    usual = median_low(map(filled, used[len(used) // 2 :]))
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if len(row) >= usual and 2 * filled(row) > usual:
            return index
    return rows.index(used[0])


def header_depth(rows: Rows, index: int, reader: Reader) -> int:
    """How many rows the header has. SurveyMonkey writes a second, and Qualtrics a second and a third."""
    second, third = (rows[place] if place < len(rows) else [] for place in (index + 1, index + 2))
    kinds = {(place, cell) for place, cell in enumerate(second) if cell.strip() in _ANSWER_KINDS}
    if any(cell.startswith('{"ImportId"') for cell in third):
        depth = 3
    elif kinds and not any(kinds.intersection(enumerate(row)) for row in rows[index + 2 :]):
        depth = 2
    else:
        return 1
    shown = excerpt(", ".join(filter(None, second)))
    reader.note(f"Left out what a survey's export has under the header of {reader.name}: {shown}.")
    return depth


def name_columns(header: Sequence[str], reader: Reader) -> list[str]:
    """Distinct names. A column without one goes by its position, and is marked as spare."""
    check_columns(len(header), reader.name)
    written = [cell.strip().lstrip("\ufeff") for cell in header]
    taken = set(written)
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(written, 1):
        name = stem = cell or str(position)
        seen[cell] += 1
        if not cell or seen[cell] > 1:
            copy = seen[cell] if cell else 2
            while name in taken:
                name, copy = f"{stem}_{copy}", copy + 1
            taken.add(name)
        if cell and seen[cell] == 2:
            reader.note(f"{reader.name} has more than one column {cell!r}; the second is read as {name!r}.")
        names.append(name)
    reader.spare = tuple(name for name, cell in zip(names, written, strict=True) if not cell)
    return names


def read_header(rows: Rows, index: int, reader: Reader) -> list[str]:
    """The columns' names from `rows[index]`, with a note on whatever else the choice of that row implies."""
    above = [cell.strip() for row in rows[:index] for cell in row if cell.strip()]
    if above:
        reader.note(f"Skipped what stands above the header of {reader.name}: {excerpt(' '.join(above))}.")
    if _looks_like_data(rows[index], rows[index + 1 :]):
        reader.note(f"The header of {reader.name} looks like a row of data. If it is one, add --no-header.")
    return name_columns(rows[index], reader)


def _looks_like_data(header: Sequence[str], rows: Rows) -> bool:
    return any(
        is_number(cell) and any(row[column : column + 1] == [cell] for row in rows)
        for column, cell in enumerate(header[:100])
        if cell != str(column) and cell != str(column + 1)
    )
