"""The report: one offline page on a model's descent, its findings and its mistakes."""

import os
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from thalweg._atomic import replacing
from thalweg._explain.findings import effect_unit, findings, grounds
from thalweg._explain.naming import METRICS, figure, network_shape, score
from thalweg._explain.report import advice, charts
from thalweg._explain.report.examination import examine
from thalweg._explain.report.surface import read_surface
from thalweg._model.model import LabelledData, Model

_MOST_FINDINGS = 300
_SETTINGS = (
    "optimizer",
    "learning_rate",
    "batch_size",
    "epochs",
    "hidden",
    "activation",
    "validation_fraction",
)


def write_report(model: Model, path: str | os.PathLike[str], labelled: LabelledData | None) -> bool:
    """Returns whether the page quotes rows of the data."""
    examination, surface = examine(labelled) if labelled else None, read_surface(model)
    records, standing = findings(model), advice.standing(model, examination)
    here = files(__name__)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": figure, "count": "{:,}".format}
    page = environment.from_string((here / "report.html").read_text("utf-8")).render(
        styles=[
            file.read_text("utf-8") for file in (files("thalweg._explain") / "page.css", here / "report.css")
        ],
        scripts=[get_plotlyjs(), (here / "report.js").read_text("utf-8")],
        model=model,
        shape=network_shape(model),
        metric=METRICS[model.summary.metric],
        score=lambda value: score(model.summary.metric, value),
        standing=standing,
        sentences=advice.sentences(model, standing, examination, records),
        rate=advice.rate_sentence(model),
        surface=surface,
        examination=examination,
        charts=charts.all_charts(model, surface, examination),
        lists=_two_lists(model, records),
        strongest=abs(records[0]["effect"]) if records else 1,
        unit=effect_unit(model),
        grounds=grounds(model),
        settings=_settings(model),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
    return bool(examination and examination.mistakes)


def _two_lists(model: Model, records: list[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    """Headings and their findings: one for each direction or, with many labels, for each verdict."""
    if model.labels.task == "binary":
        headings = [f"Towards {label}" for label in model.labels.classes[::-1]]
        second = [record["label"] == model.labels.classes[0] for record in records]
    elif model.labels.task == "regression":
        headings, second = ["Raises it", "Lowers it"], [record["effect"] < 0 for record in records]
    else:
        headings, second = ["Borne out", "Unproven"], [record["verdict"] == "unproven" for record in records]
    return [
        (heading, [records[k] for k in np.flatnonzero(np.array(second) == side)[:_MOST_FINDINGS]])
        for side, heading in enumerate(headings)
    ]


def _settings(model: Model) -> list[tuple[str, str, str]]:
    def written(value: Any) -> str:
        if isinstance(value, tuple | list):
            return ", ".join(map(str, value)) or "none"
        return figure(value) if isinstance(value, float) else str(value)

    reasons = model.recipe.reasons
    return [
        (name.replace("_", " "), written(getattr(model.recipe, name)), reasons.get(name, ""))
        for name in _SETTINGS
    ]
