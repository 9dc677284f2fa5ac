"""Write parameters.md from the parameters' declarations: python docs/parameters.py"""

from itertools import groupby
from pathlib import Path

from thalweg._parameters.docstring import values_of
from thalweg._parameters.table import DECLARED, RUN

PAGE = Path(__file__).with_suffix(".md")
OPENING = """\
# Parameters

```python
thalweg.Classifier(hidden=(128, 64), learning_rate=0.01, costs={"Yes": 5, "No": 1})
```
```
thalweg train churn.csv --target left --hidden 128,64 --learning-rate 0.01 --costs Yes=5,No=1
```

Each parameter is a keyword of `Classifier` and `Regressor`, and a flag of `thalweg train`. What you set is
obeyed exactly, and [Choosing](choosing.md) tells what `"auto"` becomes. A loaded model has the parameters
that it was trained with, except `device`, `n_jobs`, `verbose`, weights given as `init` and a generator given
as `random_state`.

<!-- docs/parameters.py writes this page from src/thalweg/_parameters/table.py. -->
"""


def page():
    lines = [OPENING.rstrip()]
    for group, entries in groupby(DECLARED.items(), lambda entry: entry[1].group or RUN):
        lines += [
            "",
            f"## {group.partition(' (')[0]}",
            "",
            "| Parameter | Values | Meaning |",
            "|---|---|---|",
        ]
        for name, declared in entries:
            more = declared.page and f"[More]({declared.page})"
            meaning = " ".join(filter(None, (declared.help, declared.details, more)))
            lines.append(f"| `{name}` | `{values_of(declared)}` | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
