"""What a model leans on, and whether its training rows bear that out."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln

from thalweg._explain.baseline import Baseline, Floats, column_name, in_column
from thalweg._explain.listing import Findings
from thalweg._explain.naming import range_names
from thalweg._features.categorical import CategoryEncoder
from thalweg._features.text.tokens import WORD, term_kinds
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._metrics.evaluation import place_of
from thalweg._model.counts.feature_counts import FeatureCounts
from thalweg._model.counts.features import POINTS, measures
from thalweg._model.model import Model

LEVEL = 0.05  # the share of the verdicts of evidence that may be expected to be coincidences
_CHUNK = 2000
_FEW_ROWS = 200  # below which a word from one row is a finding, until saving drops its spelling


class _Group(NamedTuple):
    """Some features: their places in the counts, their names, and what each does to each label's output."""

    places: NDArray[np.intp]
    names: list[str]
    shifts: Floats

    def links(self, features: NDArray[np.intp], sides: NDArray[np.intp]) -> Floats:
        """A column of (place, side, effect) for each pair."""
        return np.array([self.places[features], sides, self.shifts[features, sides]])


def findings(model: Model, most: int | None = None, label: Any = None) -> Findings:
    """A record for each feature that has an effect, strongest first, about the label that it favours most.

    With `label`, they are that class's own, as `findings_by_label` gives them.
    """
    return Findings(_records(model, None if label is None else [place_of(model.labels, label)], most)[0])


def findings_by_label(model: Model, most: int) -> list[list[dict[str, Any]]]:
    """For each of the classes, the `most` features that raise it most, among those that its rows have.

    A feature may be in several lists. An output of a regression has the features that move it most.
    """
    return _records(model, list(range(len(model.labels.classes))), most)


def _records(model: Model, classes: list[int] | None, most: int | None) -> list[list[dict[str, Any]]]:
    """A list for each of `classes`, or else a single one. Either way a link has the same verdict."""
    counts = model.checked_counts()
    baseline, together, names = Baseline(model, counts), counts.together.matrix.tocsc(), dict[int, str]()
    taught = bool(model.summary.teaching)  # and so it leans on features that no counted row has
    favoured, own = [np.empty((3, 0))], [np.empty((3, 0))]
    for group in chain(_inputs(baseline), _ranges(baseline)):
        names.update(zip(group.places.tolist(), group.names, strict=True))
        favoured.append(group.links(np.arange(len(group.places)), baseline.furthest(group.shifts)))
        if classes:
            together_with = together[:, group.places][classes].T.toarray() > 0
            linked = (together_with | taught) & (group.shifts[:, classes] > 0)
            features, columns = np.nonzero(linked | (model.labels.task == "regression"))
            own.append(group.links(features, np.array(classes)[columns]))
    links = _strongest_first(favoured, (counts.totals > 0) | taught)
    bar = _highest_p_value(model, counts, links[:, counts.totals[links[0].astype(np.intp)] > 0])
    if classes:
        links = _strongest_first(own, (counts.totals > 0) | taught)
    links = links[:, [bool(names[int(place)]) for place in links[0]]]  # one row's words have no name
    lists = [links[:, links[1] == side][:, :most] for side in classes] if classes else [links[:, :most]]
    proven = iter(_p_values(counts, np.hstack(lists)) <= bar)
    return [
        [
            {
                "feature": names[int(place)],
                "label": baseline.label(int(side)),
                "effect": effect,
                "rows": int(counts.totals[int(place)]),
                "verdict": "evidence" if next(proven) else "unproven",
            }
            for place, side, effect in part.T.tolist()
        ]
        for part in lists
    ]


def _strongest_first(parts: list[Floats], occurring: NDArray[np.bool_]) -> Floats:
    links = np.hstack(parts)
    links = links[:, (abs(links[2]) > 0) & occurring[links[0].astype(np.intp)]]
    return links[:, np.argsort(-abs(links[2]), kind="stable")]


def _highest_p_value(model: Model, counts: FeatureCounts, links: Floats) -> float:
    """That counts as evidence, by Benjamini and Hochberg's procedure."""
    # Each feature could have gone with or against each output, and all of those count as looked at.
    looked_at = 2 * max(int(np.count_nonzero(counts.totals)), 1) * model.labels.outputs
    bars = LEVEL * np.arange(1, links.shape[1] + 1) / looked_at
    p_values = np.sort(_p_values(counts, links))
    return float(bars[p_values <= bars].max(initial=LEVEL / looked_at))


def _p_values(counts: FeatureCounts, links: Floats) -> Floats:
    """Fisher's exact test in the model's own direction. One of a half or more may be given as 1."""
    (places, sides), raises, p_values = links[:2].astype(np.intp), links[2] > 0, np.ones(links.shape[1])
    if not (len(places) and counts.rows[0]):
        return p_values
    rows, having, on_side = counts.rows[0], counts.totals[places], counts.side_totals[sides]
    both = counts.together.matrix[sides, places]
    both, on_side = np.where(raises, both, having - both), np.where(raises, on_side, rows - on_side)
    hopeful = both > having * (on_side / rows)  # up to its mean, a tail holds at least half
    p_values[hopeful] = upper_tail(both[hopeful], rows, on_side[hopeful], having[hopeful])
    return p_values


def upper_tail(hits: Any, rows: int, marked: Any, drawn: Any) -> Floats:
    """The chance of at least `hits` marked rows among those drawn, for `hits` above the mean.

    Each term of the sum follows from the one before, which is far faster than SciPy's `hypergeom`.
    """
    hits, marked, drawn = (np.array(own, float) for own in (hits, marked, drawn))

    def log_ways(among: Any, chosen: Any) -> Any:
        return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)

    term = np.exp(log_ways(marked, hits) + log_ways(rows - marked, drawn - hits) - log_ways(rows, drawn))
    total, open_sums = term.copy(), np.arange(len(term))
    while len(open_sums):
        k, m, n = hits[open_sums], marked[open_sums], drawn[open_sums]
        term[open_sums] *= (m - k) * (n - k) / ((k + 1) * (rows - m - n + k + 1))
        total[open_sums] += term[open_sums]
        hits[open_sums] += 1
        open_sums = open_sums[term[open_sums] > 1e-12 * total[open_sums]]
    return total


def _centred(counts: FeatureCounts, places: NDArray[np.intp], shifts: Floats) -> Floats:
    """Each of a column's values against its usual mix of them, since no real row is the average one."""
    rows = counts.totals[places]
    return shifts - rows @ shifts / max(rows.sum(), 1)


def _inputs(baseline: Baseline) -> Iterator[_Group]:
    model, counts, encoder = baseline.model, baseline.counts, baseline.model.encoder
    starts = [0, encoder.n_inputs] if encoder.matrix else encoder.starts
    for column, own in enumerate(encoder.encoders or [encoder.matrix]):
        start, stop = starts[column : column + 2]
        inside = np.flatnonzero((counts.inputs >= start) & (counts.inputs < stop))
        step = own.width if isinstance(own, CategoryEncoder) else _CHUNK
        for first in range(0, len(inside), step):
            places = inside[first : first + step]
            local, sizes = counts.inputs[places] - start, counts.sizes[places, None].astype(float)
            change = sizes * baseline.weights[start + local]
            if isinstance(own, TextEncoder):
                change += sizes * _letters(baseline, column, own, local)
                wanted = (counts.totals[places] > (counts.rows[0] >= _FEW_ROWS)) | bool(
                    model.summary.teaching
                )
                spelled = zip(own.spellings.take(local).to_pylist(), wanted, strict=True)
                names = [
                    in_column(model, column, words) if words and listed else "" for words, listed in spelled
                ]
            elif isinstance(own, CategoryEncoder):
                change -= baseline.share(start, stop)
                endings = [spelling and f"= {spelling}" for spelling in own.spellings] + ["is missing"]
                names = [
                    endings[place] and f"{column_name(model, column)} {endings[place]}" for place in local
                ]
            else:
                ending = " above average" if counts.is_dense(encoder) else ""
                names = [column_name(model, place) + ending for place in local.tolist()]
            shifts = baseline.shifts(change)
            if isinstance(own, CategoryEncoder):
                shifts = _centred(counts, places, shifts)
            elif not counts.is_dense(encoder):
                # An empty row sits on every ReLU's kink, where one side alone would miss half the units.
                shifts = (shifts - baseline.shifts(-change)) / 2
            yield _Group(places, names, shifts)


def _letters(baseline: Baseline, column: int, own: TextEncoder, terms: NDArray[Any]) -> Floats:
    """What each word's runs of letters add to the first layer's Z, for each unit of the word's own input."""
    encoder = baseline.model.encoder
    x = own.encode(own.spellings.take(terms), encoder.used[column], 1).matrix(own.width)
    rows = np.repeat(np.arange(len(terms)), np.diff(x.indptr))
    itself = x.indices == terms[rows]
    unit = np.bincount(rows, x.data * itself, len(terms))
    kept = ~itself & (term_kinds(own.keys[terms]) == WORD)[rows] & (unit[rows] != 0)
    shares = np.divide(x.data, unit[rows], out=np.zeros(x.nnz), where=kept)
    return baseline.times_first_layer(
        sparse.csr_array((shares, x.indices, x.indptr), x.shape), encoder.starts[column]
    )


def _ranges(baseline: Baseline) -> Iterator[_Group]:
    model, first = baseline.model, len(baseline.counts.inputs)
    found = measures(model.encoder)
    for measure, ranges in zip(found, baseline.counts.each_ranges(), strict=True):
        places, first = first + np.arange(len(ranges) + 1), first + len(ranges) + 1
        if measure.part == "day":
            continue
        # A moment sets its day as well, and a missing date is missing in every part.
        points, changes = (
            ranges[:, :POINTS].ravel(),
            np.zeros(((len(ranges) + 1) * POINTS, baseline.first.size)),
        )
        for other in (other for other in found if other.column == measure.column):
            moved = other.part == measure.part or (other.part, measure.part) == ("day", "time")
            values = points if other.part == measure.part else other.values(points) if moved else points[:0]
            x = other.encoder.rows(np.append(values, [np.nan] * POINTS)).matrix(other.encoder.width)
            share = baseline.share(other.start, other.start + other.encoder.width)
            changes[-x.shape[0] :] += baseline.times_first_layer(x, other.start) - share
        shifts = baseline.shifts(changes).reshape(len(places), POINTS, -1).mean(axis=1)
        shifts = _centred(baseline.counts, places, shifts)
        names = range_names(column_name(model, measure.column), measure.part, ranges)
        kept = slice(None if measure.part in ("", "time") else -1)
        yield _Group(places[kept], names[kept], shifts[kept])


def effect_unit(model: Model) -> str:
    units = {"regression": "the prediction", "multiclass": "the label's score before the softmax"}
    return units.get(model.labels.task, "the label's log-odds")


def grounds(model: Model) -> str:
    """What the verdicts rest on, in a sentence or two."""
    counts = model.checked_counts()
    counted, passed_over = counts.rows.tolist()
    kind = "truly labelled" if model.summary.teaching else "training"
    sample = f", sampled from {counted + passed_over:,}" if passed_over else ""
    return (
        f"Evidence means that chance is unlikely to explain a feature's link to the target in {counted:,} "
        f"distinct {kind} rows{sample}, allowing for the {np.count_nonzero(counts.totals):,} features that "
        "were looked at. An unproven one may be real, or a coincidence."
    )
