"""thalweg suggest"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from thalweg._cli.flags import Files, ModelPath, MovedEncoder, reading_flags, with_flags
from thalweg._cli.output.paths import check_output
from thalweg._cli.output.terminal import console, entry, note
from thalweg._errors import InputError
from thalweg._wording import counted

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from thalweg._cli.applying import Feeder
    from thalweg._reading import ReadOptions


@with_flags(reading=reading_flags)
def suggest(
    model_path: ModelPath,
    files: Files,
    reading: "ReadOptions",
    rows: Annotated[int, typer.Option(metavar="N", min=1, help="How many rows to pick.")] = 200,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .parquet or .jsonl file, or else standard output."
        ),
    ] = None,
    embedding: MovedEncoder = None,
) -> None:
    """Pick the unlabelled rows that are most worth labelling next."""
    from thalweg._answers.columns import Answerer, beside
    from thalweg._answers.options import AnswerOptions
    from thalweg._cli.applying import Feeder, load_model, open_for
    from thalweg._cli.labelled import whole_input
    from thalweg._cli.output.writers import choose_format, write_tables
    from thalweg._explain import suggestions
    from thalweg._reading.source import expand

    files = expand(files)
    path = None if output in (None, "-") else check_output(str(output), [model_path, *files], streams=True)
    output_format, model = choose_format(path, None), load_model(model_path, embedding)
    source = open_for(model, files, reading)
    feeder = Feeder(model, source, reading.header, target=model.labels.name)
    table, numbers = _shortlist(feeder, 2 * suggestions.CANDIDATES * rows)
    total, notes = feeder.rows, feeder.notes
    picks = suggestions.suggest(model, whole_input(feeder, table, numbers), rows, feeder.threads)
    table, numbers = table.take(picks), numbers[picks]
    answerer = Answerer(model, AnswerOptions(), feeder.threads, rounded=not path and sys.stdout.isatty())
    answers = answerer.columns(whole_input(feeder, table, numbers))
    cells = {} if source.sparse is not None else {name: table[name] for name in table.column_names}
    picked = beside(cells, {"row": numbers} | answers)
    ordered = picked.select(["row", *(name for name in picked.column_names if name != "row")])
    write_tables([ordered], path, output_format, model.labels.separator or "|")

    screen = console(stderr=True)
    for text in notes:
        note(screen, text)
    if path:
        entry(screen, "Saved", f"{path}, {len(picks):,} of {counted(total, 'row')}, best first")


def _shortlist(feeder: "Feeder", most: int) -> tuple["pa.Table", "np.ndarray"]:
    """The file's most uncertain rows and their numbers, so that a file of any length fits in memory."""
    import numpy as np
    import pyarrow as pa

    from thalweg._cli.labelled import count_rows, progress
    from thalweg._explain.suggestions import most_uncertain, uncertainty

    table, numbers, doubts = feeder.source.schema.empty_table(), np.empty(0, int), np.empty((2, 0))
    with progress("Reading") as display:
        for batch in feeder.source.batches():
            places = feeder.rows + 1 + np.arange(len(batch))
            more = [uncertainty(feeder.model, own) for _, own in feeder.outputs(batch, places)]
            kept = np.sort(most_uncertain(doubts := np.hstack([doubts, *more]))[:most])
            table = pa.concat_tables([table, batch]).take(kept)
            numbers, doubts = np.append(numbers, places)[kept], doubts[:, kept]
            count_rows(display, feeder.rows)
    if not len(table):
        raise InputError(f"{feeder.source.name} has no rows. Check that it was saved completely.")
    return table, numbers
