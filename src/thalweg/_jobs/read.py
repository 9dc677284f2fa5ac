"""Reading files into one table."""

import os
import warnings
from collections.abc import Iterable

import pyarrow as pa

from thalweg._reading import ReadOptions, open_source

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def read(
    files: Paths,
    *,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    skip: int = 0,
    header: bool = True,
    quotes: bool = True,
    sheet: str | None = None,
) -> pa.Table:
    """Read files into one table, by the rules of the `thalweg` command.

    Cells come as they were written, so those of a CSV file are strings. A model works out which are numbers
    or dates. What the command would say in a note, such as that a title was skipped, is a warning.

    Parameters
    ----------
    files : path or list of paths
        Files, folders or patterns such as ``"parts/*.csv"``. Their columns must agree by name.
    format : {"csv", "json", "parquet", "xlsx", "fasttext", "svmlight", "text"}, optional
        By default, each file's content decides.
    delimiter : str, optional
        What separates cells, if it is not found by itself.
    encoding : str, default "utf-8"
        The text encoding.
    skip : int, default 0
        How many lines to pass over at the top.
    header : bool, default True
        Whether the first row has the columns' names. Without one, they are "1", "2", and so on.
    quotes : bool, default True
        False makes quotes ordinary characters.
    sheet : str, optional
        The sheet of a workbook.

    Returns
    -------
    pyarrow.Table
        Every row, in order. Any model takes it as X.

    Examples
    --------
    >>> import pathlib, thalweg
    >>> _ = pathlib.Path("prices.csv").write_text("town;price\\nAsh;1,5\\nElm;2,25\\n")
    >>> thalweg.read("prices.csv").to_pydict()
    {'town': ['Ash', 'Elm'], 'price': ['1,5', '2,25']}
    """
    source = open_source(files, ReadOptions(format, delimiter, encoding, skip, header, quotes, sheet))
    table = source.read()
    for note in source.notes:
        warnings.warn(note, stacklevel=2)
    return table
