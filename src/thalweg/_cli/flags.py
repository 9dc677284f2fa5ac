"""Arguments and groups of flags that several subcommands take."""

from typing import TYPE_CHECKING, Annotated, Any

from thalweg._cli.parsing import Argument, Option

if TYPE_CHECKING:
    from thalweg._answers.options import AnswerOptions
    from thalweg._reading import ReadOptions


def expanded(files: list[str] | None) -> list[str]:
    from thalweg._reading.source import expand

    return expand(files or ())


ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model that thalweg train saved.")]
Files = Annotated[
    list[str],
    Argument(metavar="FILE", help="Files or folders of data, or - for standard input.", callback=expanded),
]
MovedEncoder = Annotated[
    str | None,
    Option("--embedding", metavar="FOLDER", help="Where the model's sentence encoder is now."),
]
Kept = Annotated[list[str] | None, Option(metavar="COLUMN,...", help="Copy these columns to the output.")]
AsJson = Annotated[bool, Option("--json", help="Print everything as JSON.")]
TableOutput = Annotated[
    str | None,
    Option(
        "--output", "-o", metavar="FILE", help="A .csv, .parquet or .jsonl file. Standard output if none."
    ),
]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use; all unless set.")]


def option(panel: str, metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, panel=panel)


def reading_flags(
    delimiter: Annotated[
        str | None, option("Reading", "CHAR", "What separates cells: ';', tab, space.")
    ] = None,
    encoding: Annotated[str, option("Reading", "NAME", "The text encoding, if not UTF-8.")] = "utf-8",
    skip: Annotated[int, option("Reading", "N", "Pass over the first N lines.")] = 0,
    no_header: Annotated[
        bool, option("Reading", "", "The first row is data. Columns are named 1, 2, ...", "--no-header")
    ] = False,
    no_quotes: Annotated[
        bool, option("Reading", "", "Quotes are ordinary characters.", "--no-quotes")
    ] = False,
    sheet: Annotated[str | None, option("Reading", "NAME", "The workbook's sheet.")] = None,
    file_format: Annotated[
        str | None,
        option("Reading", "NAME", "csv, json, parquet, xlsx, fasttext, svmlight or text.", "--format"),
    ] = None,
) -> "ReadOptions":
    from thalweg._reading import ReadOptions

    return ReadOptions(file_format, delimiter, encoding, skip, not no_header, not no_quotes, sheet)


def answer_flags(
    probabilities: Annotated[
        bool, option("Answers", "", "Add a column for each class.", "--probabilities")
    ] = False,
    label: Annotated[
        str | None,
        option(
            "Answers", "LABEL", "The class that probability, --threshold and --reasons refer to.", "--label"
        ),
    ] = None,
    threshold: Annotated[
        float | None, option("Answers", "P", "Choose a label above this probability, not 0.5.")
    ] = None,
    min_confidence: Annotated[
        float | None, option("Answers", "P", "Leave the prediction empty below this probability.")
    ] = None,
    top: Annotated[int | None, option("Answers", "N", "Add the N likeliest labels.")] = None,
    reasons: Annotated[
        int | None, option("Answers", "N", "Add the N words or columns that counted most.")
    ] = None,
    supporting: Annotated[
        bool,
        option(
            "Answers", "", "List only the reasons that spoke for --label, or for the answer.", "--supporting"
        ),
    ] = False,
    interval: Annotated[
        float | None,
        option(
            "Answers", "P", "Add a range, or a set of labels, that holds the truth in this share of rows."
        ),
    ] = None,
) -> "AnswerOptions":
    from thalweg._answers.options import AnswerOptions

    return AnswerOptions(probabilities, label, threshold, min_confidence, top, reasons, interval, supporting)


Reading = Annotated["ReadOptions", reading_flags]
Answers = Annotated["AnswerOptions", answer_flags]
