"""thalweg topics"""

from typing import Annotated

from thalweg._cli.flags import Files, Reading
from thalweg._cli.output.terminal import console, entry, plain, sign_off
from thalweg._cli.parsing import Option
from thalweg._wording import counted, short

_TYPICAL = 3  # rows that are shown for each topic


def topics(
    files: Files,
    reading: Reading,
    count: Annotated[int, Option(metavar="N", min=1, help="How many topics to find.")] = 20,
    model_path: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="Group only the rows that this model finds novel."),
    ] = None,
    embedding: Annotated[
        str | None,
        Option(metavar="NAME", help="A sentence encoder, to group texts by their meaning too."),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save each row's topic, most typical first: .csv, .parquet or .jsonl.",
        ),
    ] = None,
) -> None:
    """Group texts into topics, and show each one's words and most typical rows."""
    from thalweg._cli.output.progress import bar
    from thalweg._cli.output.writers import plan_table, write_tables
    from thalweg._jobs.load import load_model
    from thalweg._jobs.topics import topics_of_files

    path, output_format = plan_table(output, [*files, *filter(None, [model_path])])
    model = load_model(model_path) if model_path else None
    with bar() as display:
        found, table = topics_of_files(files, reading, count, model, embedding, display)
    if output:
        write_tables([table], path, output_format)
    screen = console(stderr=output == "-")
    for number, topic in enumerate(found.records, 1):
        size = f"  {counted(len(topic['rows']), 'row')}, {len(topic['rows']) / len(table):.0%}"
        entry(
            screen, f"Topic {number}", plain(", ".join(topic["words"]) or "no word stands out", "bold"), size
        )
        for text in found.texts.take(topic["rows"][:_TYPICAL]).to_pylist():
            entry(screen, "", plain(short(" ".join(text.split()), 90), "dim"))
    sign_off(found.notes, path, f"{counted(len(table), 'row')}, each topic's most typical first")
