"""What a well-formed delimited row is, for the blocks that the parser will not take as they are."""

import re
from collections.abc import Callable

from thalweg._errors import InputError
from thalweg._reading.dialect import NO_DELIMITER
from thalweg._reading.files import excerpt
from thalweg._wording import counted

QUOTE_CURE = 'Write a quote inside a quoted cell as "", or add --no-quotes if quotes are ordinary characters.'

# A group repeats as (?>(?:…)*), never as (?:…)*+, which matches wrongly before Python 3.11.5.
_OPENED = r'"[^"]*+(?>(?:""[^"]*+)*)'


class Grammar:
    def __init__(self, delimiter: str, quotes: bool, width: int) -> None:
        self.delimiter, self.quotes, self.width = delimiter, quotes, width
        self.separator = separator = re.escape(delimiter)
        before, after = ("", "") if delimiter == " " else (" ?", " *+")
        cell = f"[^{separator}\n]*+"
        if quotes:
            cell = f'(?:{before}{_OPENED}"{after}|(?!{before}"){cell})'
        self.cell = re.compile(cell)
        self.rows = re.compile(f"(?>(?>{cell}(?>{separator}{cell}){{{width - 1}}}{separator}*+\n)*)")
        self.blank = re.compile(f"[ \t\xa0\x1a{separator}]*+\n\n*+")

    def without_padding(self, block: str) -> str:
        """Close up the spaces that align columns, where they would hide a quote or count as separators."""
        if self.delimiter == " ":
            quoted = f'(?<![^ \n]){_OPENED}"?' if self.quotes else "(?!)"
            return re.sub(f"(?m)({quoted})|^ +| +(?= |$)", r"\1", block)
        if self.quotes and '  "' in block and re.search(f'(?m)(?:^|{self.separator})  +"[^"]', block):
            return re.sub(f'(?m)(^|{self.separator}) *+({_OPENED}"?)', r"\1\2", block)
        return block

    def sift(self, block: str, place: Callable[[int], str]) -> tuple[str, str]:
        """The block's rows without blank lines, and apart from them a last row that ends inside a quote.

        Any other fault is refused. `place` names a line, given how many come before it in the block.
        """
        kept, position = [], 0
        while rows := self.rows.match(block, position):
            kept.append(rows[0])
            blank = self.blank.match(block, rows.end())
            position = (blank or rows).end()
            if not blank:
                break
        rest = block[position:]
        if rest and (fault := self._fault(rest)):
            lines = block.count("\n", 0, position)
            raise InputError(f"{place(lines)} {fault}")
        return "".join(kept), rest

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
        elif cells > self.width:
            cure = "Put quotes around a cell that holds the separator, or name another with --delimiter."
        else:
            cure = "Complete or remove the line. If a title stands above the header, --skip N passes over it."
        separated = "" if self.delimiter == NO_DELIMITER else f", separated by {self.delimiter!r}"
        return f"has {counted(cells, 'cell')} where the table has {self.width:,}{separated}: {shown}. {cure}"
