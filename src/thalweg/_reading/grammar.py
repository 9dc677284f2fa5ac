"""What a well-formed delimited row is.

Arrow reads on past a stray or unclosed quote in silence, and names no line for a row that it refuses. We
promise to do neither, so a block that is not plainly well-formed goes through here first.
"""

import re
from collections.abc import Callable

import numpy as np

from thalweg._errors import InputError
from thalweg._reading.dialect import NO_DELIMITER
from thalweg._reading.files import excerpt
from thalweg._wording import counted

QUOTE_CURE = 'Write a quote inside a quoted cell as "", or add --no-quotes if quotes are ordinary characters.'

# A group repeats as (?>(?:…)*), never as (?:…)*+, which matches wrongly before Python 3.11.5.
_OPENED = r'"[^"]*+(?>(?:""[^"]*+)*)'


def quotes_are_plain(lines: bytes, delimiter: str) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled inside one."""
    codes = np.frombuffer(lines, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and not outside.tobytes().translate(None, f'{delimiter}\n"'.encode())


class Grammar:
    def __init__(self, delimiter: str, quotes: bool, width: int) -> None:
        self.delimiter, self.quotes, self.width = delimiter, quotes, width
        self.separator = separator = re.escape(delimiter)
        self.padding = padding = "" if delimiter == " " else " *+"
        cell = f"[^{separator}\n]*+"
        if quotes:
            cell = f'(?:{padding}{_OPENED}"{padding}|(?!{padding}"){cell})'
        self.cell = re.compile(cell)
        self.row = re.compile(f"({cell}(?>{separator}{cell}){{{width - 1}}}){separator}*+\n")
        self.blank = re.compile(f"(?:```)?[ \t\xa0\x1a{separator}]*+\n\n*+")

    def without_alignment(self, block: str) -> str:
        """Where spaces separate the cells, any run of spaces and tabs outside quotes is one separator."""
        quoted = f'(?<![^ \t\n]){_OPENED}"?' if self.quotes and '"' in block else "(?!)"
        parts = re.split(f"({quoted})", "\n" + block)
        parts[::2] = (re.sub(" ?\n ?", "\n", re.sub("[ \t]+", " ", part)) for part in parts[::2])
        return "".join(parts)[1:]

    def sift(self, block: str, place: Callable[[int], str]) -> tuple[str, str]:
        """The block's rows without blank lines or padding, and apart from them a last row with an open quote.

        Any other fault is refused. `place` names a line, given how many come before it in the block.
        """
        kept: list[str] = []
        position = 0
        while found := self.row.match(block, position) or self.blank.match(block, position):
            kept += found.groups()
            position = found.end()
        rest = block[position:]
        if rest and (fault := self._fault(rest)):
            lines = block.count("\n", 0, position)
            raise InputError(f"{place(lines)} {fault}")
        rows = "\n".join([*kept, ""])
        if self.quotes and self.padding and (' "' in rows or '" ' in rows):
            rows = re.sub(f'(?<![^{self.separator}\n]) *+({_OPENED}") *+', r"\1", rows)
        return rows, rest

    def _fault(self, text: str) -> str | None:
        cells, end = 0, -1
        while cells == 0 or text[end] == self.delimiter:
            cell = self.cell.match(text, end + 1)
            if cell is None:
                return None
            cells, end = cells + 1, cell.end()
        shown = excerpt(text.partition("\n")[0])
        if text[end] != "\n":
            return f"has a stray quote: {shown}. {QUOTE_CURE}"
        if "\n" in text[:end]:
            cure = QUOTE_CURE
        elif cells < self.width and self.quotes and self.delimiter in "".join(text[:end].split('"')[1::2]):
            cure = "If quotes are ordinary characters here, add --no-quotes. Otherwise complete the line."
        elif cells > self.width:
            cure = "Put quotes around a cell that holds the separator, or name another with --delimiter."
        else:
            cure = "Complete or remove the line. If a title stands above the header, --skip N passes over it."
        separated = "" if self.delimiter == NO_DELIMITER else f", separated by {self.delimiter!r}"
        return f"has {counted(cells, 'cell')} where the table has {self.width:,}{separated}: {shown}. {cure}"
