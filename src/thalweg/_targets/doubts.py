"""Notes on classes that may not be what the user meant. They stay as written, since C and C# must."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from thalweg._schema.categories import folded
from thalweg._targets.forms import Label
from thalweg._targets.labels import spelling_key
from thalweg._wording import listed, quoted

_MOST_COMPARED = 200
_GAP = re.compile(
    r"-?nan|nat|#?n/a|n\.a\.?|<na>|\(?null\)?|\\n|\?\?+|-{2,}|\(blank\)|#(div/0!|value!|ref!|num!|name\?|nv)"
    r"|\(?(no answer|not answered|unanswered)\)?"
)
_MAY_BE_GAP = re.compile(r"na|[-–—?.]")
_YES_OR_NO = re.compile(r"yes|no|true|false|[-0-9.]*[0-9]")
_TRIMMINGS = re.compile(r"""(?<=\w)[\s_-]+(?=\w)|^["']+|[.,;:!?。"']+$""")


def by_class(counts: Counter[Label]) -> Counter[str]:
    """Each class's rows, under its commonest spelling."""
    rows: Counter[str] = Counter()
    spellings: dict[Label, str] = {}
    for label, count in counts.most_common():
        rows[spellings.setdefault(spelling_key(label), str(label))] += count
    return rows


def no_answer_markers(rows: Mapping[str, int]) -> set[str]:
    """Those of a file's labels that stand for no answer. `rows` has each one's count.

    NA may be North America beside EU, and - a class beside +, so the other labels decide those.
    """
    sure = {label for label in rows if _GAP.fullmatch(folded(label))}
    doubtful = {label for label in rows if _MAY_BE_GAP.fullmatch(folded(label))}
    others = [label for label in rows.keys() - sure - doubtful if label]
    if doubtful and len(others) > 1 and all(_YES_OR_NO.fullmatch(folded(label)) for label in others):
        return sure | doubtful
    codes = any(re.fullmatch(r"[A-Z]{2,5}", label) for label in others)
    signs = any(not re.search(r"\w", label) for label in others)
    rare = {label for label in doubtful if len(others) > 1 and 4 * rows[label] < sum(rows.values())}
    return sure | {label for label in rare if not (codes if label.isalpha() else signs)}


def doubts(counts: Counter[Label]) -> list[str]:
    rows, notes = by_class(counts), []
    if 2 * len(rows) > rows.total() >= 50:
        notes.append(
            f"The target has {len(rows):,} classes in {rows.total():,} rows, so most have one example. "
            "Check that it is the column that you meant."
        )
    if gaps := sorted(label for label in rows if _GAP.fullmatch(folded(label)) or label == "?"):
        notes.append(f"The classes include {listed(gaps)}. If that means no label, leave those rows out.")
    if len(rows) <= _MOST_COMPARED and (slips := _slips(rows)):
        shown = ", ".join(slips[:3]) + ", ..." * (len(slips) > 3)
        notes.append(f"Some rare labels look mistyped: {shown}. Each is a class until you correct it.")
    return notes


def _slips(rows: Counter[str]) -> list[str]:
    """Rare labels that are a common one but for punctuation or, if very rare, a letter or so."""
    common = {_outline(label): label for label, count in rows.most_common(50)[::-1] if count >= 10}
    slips = []
    for label in sorted(label for label in rows if 10 * rows[label] <= max(rows.values())):
        outline = _outline(label)
        for close in difflib.get_close_matches(outline, common, 1, 0.8 if rows[label] <= 2 else 1.0):
            same_digits = re.findall(r"\d+", close) == re.findall(r"\d+", outline)
            if same_digits and rows[common[close]] >= 10 * rows[label]:
                slips.append(f"{quoted(label)} for {quoted(common[close])}")
    return slips


def _outline(label: str) -> str:
    return _TRIMMINGS.sub("", folded(unicodedata.normalize("NFKC", label[:200])))
