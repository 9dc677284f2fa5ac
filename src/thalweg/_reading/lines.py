"""Text with a row on each line: plain, or with fastText's labels."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._reading.files import File, Reader, excerpt

LABEL_PREFIX = "__label__"

# fastText splits its words at these alone. Other white space, such as U+3000, is part of a word.
_WORD = r"[^ \t\r\v\f\0]"
# The literal comes first because that is what the search is quick at.
LABEL = re.compile(rf"__label__(?<!{_WORD}__label__)({_WORD}*)[ \t]*")

_SEPARATORS = {",": "comma", ";": "semicolon", "|": "bar", "，": "comma", "、": "comma"}
_MARK = re.compile(r"(?<=.)[^\w-]")


class PlainTextReader(Reader):
    """A blank line is a row too, so that line n of the answer belongs to line n of the file."""

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        self.schema = pa.schema([(file.options.text_column or "text", pa.string())])

    def batches(self) -> Iterator[pa.Table]:
        for _, lines in self.file.lines(returns=False):
            # From buffers, since Arrow would import pandas to convert a list, and slow a prediction by half.
            encoded = [line.encode() for line in lines]
            buffers = np.cumsum([0, *map(len, encoded)], dtype=np.int32), b"".join(encoded)
            texts = pa.StringArray.from_buffers(len(lines), *map(pa.py_buffer, buffers))
            yield pa.table([texts], schema=self.schema)


class FastTextReader(Reader):
    """Labels come as lists if any line has several, and otherwise as strings."""

    target = "label"

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        self.several = False
        counts: Counter[str] = Counter()
        for rows in self._rows():
            self.several |= any(len(labels) > 1 for _, labels in rows)
            counts.update(labels[-1] for _, labels in rows if labels)
        if not (file.options.format or file.options.text_column):
            self._check_for_stuck_text(counts)
        text = file.options.text_column if file.options.text_column not in (None, "label") else "text"
        self.schema = pa.schema(
            [(text, pa.string()), ("label", pa.list_(pa.string()) if self.several else pa.string())]
        )

    def batches(self) -> Iterator[pa.Table]:
        for rows in self._rows():
            labels = [(found if self.several else found[0]) if found else None for _, found in rows]
            yield pa.table([[text for text, _ in rows], labels], schema=self.schema)

    def _check_for_stuck_text(self, counts: Counter[str]) -> None:
        """Labels that run on into the text, as in `__label__fry,heat it`. `counts` are of lines' last."""
        stems: dict[str, dict[str, str]] = {}
        for label in counts:
            if match := _MARK.search(label):
                stems.setdefault(match[0], {})[label] = label[: match.start()]
        for mark, found in stems.items():
            usual = 2 * sum(map(counts.__getitem__, found)) >= counts.total()
            suspects = [label for label, stem in found.items() if usual or stem in counts]
            if suspects and mark in _SEPARATORS:
                raise InputError(
                    f"In {self.name}, a {_SEPARATORS[mark]} joins a label to what follows it, as in "
                    f"{excerpt(LABEL_PREFIX + suspects[0])}. Put a space after each label or, if that is "
                    "the label's whole name, add --format fasttext."
                )
            if usual and len(found) >= 2 * len(set(found.values())):
                self.note(
                    f"In {self.name}, most labels hold {mark!r}, as in {excerpt(suspects[0])}. "
                    "If the text starts there, put a space after each label."
                )

    def _rows(self) -> Iterator[list[tuple[str, list[str]]]]:
        for first, lines in self.file.lines(returns=False):
            rows = []
            for number, line in enumerate(lines, first):
                if not line or line.isspace():
                    continue
                parts = LABEL.split(line)
                if "" in parts[1::2]:
                    raise InputError(
                        f"{self.file.place(number)} has {LABEL_PREFIX} without a name: {excerpt(line)}. "
                        f"Write it as {LABEL_PREFIX}name, without a space."
                    )
                labels = dict.fromkeys(label.rstrip(",;:") or label for label in parts[1::2])
                text = "".join(parts[::2]).strip()
                if not text and not self.notes and len(parts[-2].split()) > 1:
                    self.note(
                        f"{self.file.place(number)} has no text, since only ordinary spaces end a label: "
                        f"{excerpt(parts[-2])}. If that holds the text, put one after the label."
                    )
                rows.append((text, list(labels)))
            if rows:
                yield rows
