"""The report: one offline page on a model's descent, its findings and its mistakes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plotly.offline import get_plotlyjs

from thalweg._explain.boundary import draw_boundary
from thalweg._explain.findings import effect_unit, findings, findings_by_label, grounds
from thalweg._explain.naming import figure, network_shape, score
from thalweg._explain.page import write_page
from thalweg._explain.report import descent_charts, row_charts, wording
from thalweg._explain.report.advice import AUDIT, advise
from thalweg._explain.report.examination import examine
from thalweg._explain.report.headline import headline_score, verdict
from thalweg._explain.report.layers import layer_figures
from thalweg._explain.report.surface import read_surface
from thalweg._explain.report.traces import describe
from thalweg._model.info import model_card
from thalweg._model.model import LabelledData, Model
from thalweg._wording import METRIC_NAMES, listed

Records = list[dict[str, Any]]

_MOST_FINDINGS = 300  # in each of the two lists, apart from each label's own
_OWN_FINDINGS = 6000  # shared among the labels, though each gets from 8 to 50
_SETTINGS = (
    *("loss", "optimizer", "learning_rate", "batch_size"),
    *("epochs", "hidden", "activation", "validation_fraction"),
)


def write_report(
    model: Model,
    path: str | os.PathLike[str],
    labelled: LabelledData | None,
    sources: Sequence[str] = (),
    command: bool = False,
) -> bool:
    """Write the page, and return whether it quotes rows. With `command`, its advice names flags."""
    examination, surface = examine(labelled) if labelled else None, read_surface(model)
    records, headline = findings(model), headline_score(model, examination)
    charts = descent_charts.charts(model, surface) | (row_charts.charts(examination) if examination else {})
    boundary = draw_boundary(
        labelled.model if labelled else model, examination.drawn if examination else None
    )
    write_page(
        path,
        "report/templates/report.html",
        plotly=get_plotlyjs(),
        title=_title(model, sources),
        command=command,
        model=model,
        shape=network_shape(model),
        metric=METRIC_NAMES[model.summary.metric],
        score=lambda value: score(model.summary.metric, value),
        headline=headline,
        verdict=verdict(model, headline, examination),
        advice=advise(model, headline, examination, records),
        audit=AUDIT,
        wording=wording,
        surface=surface,
        examination=examination,
        charts=charts,
        describe=describe,
        boundary=boundary,
        layers=layer_figures(model),
        card=list(model_card(model)),
        lists=_two_lists(model, records),
        places={label: place for place, label in enumerate(model.labels.classes)},
        strongest=abs(records[0]["effect"]) if records else 1,
        unit=effect_unit(model),
        grounds=grounds(model),
        settings=_settings(model),
    )
    return bool(examination and (examination.mistakes or examination.drawn))


def _title(model: Model, sources: Sequence[str]) -> str:
    labels, names = model.labels, [Path(name).absolute().name for name in sources if name != "-"]
    target = labels.name or ("a number" if labels.task == "regression" else f"{len(labels.classes):,} labels")
    data = listed(names) if len(names) > 1 else names[0] if names else f"{model.summary.rows:,} rows"
    return f"Predicting {target} from {data}"


def _two_lists(model: Model, records: Records) -> list[tuple[str, Records, int]]:
    """A list for each direction or, with many labels, for each verdict.

    Each has its heading, its findings, and the number of weaker ones that the page leaves out.
    """
    labels = model.labels
    headings = {
        "binary": [f"Towards {label}" for label in labels.classes[::-1]],
        "regression": ["Raises it", "Lowers it"],
    }.get(labels.task, ["Borne out", "Unproven"])

    def is_second(record: dict[str, Any]) -> bool:
        if labels.task == "binary":
            return bool(record["label"] == labels.classes[0])
        return bool(record["effect"] < 0 if labels.task == "regression" else record["verdict"] == "unproven")

    each = min(max(_OWN_FINDINGS // labels.outputs, 8), 50)
    own = [record for part in findings_by_label(model, each) for record in part] if labels.outputs > 1 else []
    lists = []
    for side, heading in enumerate(headings):
        strongest, more = (
            [record for record in some if is_second(record) == side] for some in (records, own)
        )
        distinct = {
            (record["feature"], record["label"]): record for record in strongest[:_MOST_FINDINGS] + more
        }
        left_out = sum((record["feature"], record["label"]) not in distinct for record in strongest)
        lists.append(
            (heading, sorted(distinct.values(), key=lambda record: -abs(record["effect"])), left_out)
        )
    return lists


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
