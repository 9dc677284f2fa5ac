"""Stand in for the person who labels tickets in docs/few-labels.md, with the queues in tickets.csv.

    python examples/label_rows.py FILE ROWS

It adds the first ROWS texts of FILE to labelled.csv, each with its queue.
"""

import csv
import sys
from pathlib import Path


def read(name: str) -> list[dict[str, str]]:
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


if __name__ == "__main__":
    queues = {row["text"]: row["queue"] for row in read("tickets.csv")}
    rows = [(row["text"], queues[row["text"]]) for row in read(sys.argv[1])[: int(sys.argv[2])]]
    with Path("labelled.csv").open("a", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows if file.tell() else [("text", "queue"), *rows])
