"""Text with a row on each line: plain, or with fastText's labels."""

import re
from collections.abc import Iterator

import pyarrow as pa

from thalweg._errors import InputError
from thalweg._reading.files import File, Reader, excerpt

LABEL_PREFIX = "__label__"

# The literal comes first because that is what the search is quick at.
LABEL = re.compile(r"__label__(?<!\S__label__)(\S*)[ \t]*")


class PlainTextReader(Reader):
    """A blank line is a row too, so that line n of the answer belongs to line n of the file."""

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        self.schema = pa.schema([(file.options.text_column or "text", pa.string())])

    def batches(self) -> Iterator[pa.Table]:
        for _, block in self.file.blocks():
            yield pa.table([block.split("\n")[:-1]], schema=self.schema)


class FastTextReader(Reader):
    """Labels come as lists if any line has several, and otherwise as strings."""

    target = "label"

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        self.several = any(len(labels) > 1 for rows in self._rows() for _, labels in rows)
        text = file.options.text_column if file.options.text_column not in (None, "label") else "text"
        self.schema = pa.schema(
            [(text, pa.string()), ("label", pa.list_(pa.string()) if self.several else pa.string())]
        )

    def batches(self) -> Iterator[pa.Table]:
        for rows in self._rows():
            labels = [(found if self.several else found[0]) if found else None for _, found in rows]
            yield pa.table([[text for text, _ in rows], labels], schema=self.schema)

    def _rows(self) -> Iterator[list[tuple[str, list[str]]]]:
        for first, block in self.file.blocks():
            rows = []
            for number, line in enumerate(block.split("\n"), first):
                if not line or line.isspace():
                    continue
                parts = LABEL.split(line)
                if "" in parts[1::2]:
                    raise InputError(
                        f"{self.file.place(number)} has {LABEL_PREFIX} without a name: {excerpt(line)}. "
                        f"Write it as {LABEL_PREFIX}name, without a space."
                    )
                rows.append(("".join(parts[::2]).strip(), list(dict.fromkeys(parts[1::2]))))
            if rows:
                yield rows
