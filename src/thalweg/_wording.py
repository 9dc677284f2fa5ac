"""Phrases that messages in every layer share."""

METRIC_NAMES = {"accuracy": "accuracy", "r2": "R²", "precision_at_1": "precision at 1"}


def sized(size: float) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(value: object) -> str:
    """A user's value for a message: short, and with control characters escaped."""
    if isinstance(value, str) and len(value) > 60:
        value = value[:57] + "..."
    return repr(value)


def listed(values: list, most: int = 12) -> str:
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def short(text: object, length: int = 40) -> str:
    text = str(text)
    return text if len(text) <= length else text[: length - 3] + "..."


def written_score(metric: str, value: float) -> str:
    """R² as a decimal, and a share of right answers as a percentage."""
    return f"{round(value, 3) + 0.0:.3f}" if metric == "r2" else f"{value:.1%}"
