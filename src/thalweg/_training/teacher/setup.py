"""Setting up the targets and the teacher of a source that has a pile."""

import shlex
from dataclasses import replace

import numpy as np
from scipy import sparse

from thalweg._errors import InputError
from thalweg._features.embedding import CachingPretrained, distinct_texts
from thalweg._features.encoder import read_input
from thalweg._features.fitter import TableFitter
from thalweg._features.pretrained import Pretrained
from thalweg._features.sentences.tuning import require_pytorch
from thalweg._features.text.vocabulary import TextFitter
from thalweg._files.sample import MOST_ROWS
from thalweg._messages import Either, Message, Parameter
from thalweg._schema.matching import match_columns
from thalweg._targets.encoded import Targets, read_weights
from thalweg._targets.labels import Labels
from thalweg._training.config.options import Options
from thalweg._training.data.source import DataSource, Pile
from thalweg._training.progress import Log
from thalweg._training.teacher.labelling import Teacher
from thalweg._training.teacher.pile import NO_TEXT
from thalweg._training.teacher.self_training import Mask
from thalweg._training.teacher.sentences import Sentences
from thalweg._wording import listed

_CHECKED_TEXTS, _MOST_UNKNOWN = 500, 0.25
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def teacher_for(
    source: DataSource, pile: Pile, fitter: TableFitter, targets: Targets, options: Options, log: Log
) -> Teacher:
    if names := [column.name for column in fitter.used if column.name in pile.lacking]:
        roles = dict.fromkeys(names, "ignore")
        ignore = Either(f"roles={roles}", f"--ignore {shlex.quote(','.join(names))}")
        cause = Message(f"The unlabelled rows have no column {listed(names)}. ")
        raise InputError(cause, "Add what they lack, or leave it out with ", ignore, ".")
    if not fitter.texts:
        raise InputError(NO_TEXT)
    labels = targets.labels
    useful, known = (
        _drawn(rows, options.seed) for rows in (_useful(source, pile, fitter), targets.counted())
    )
    if not useful.any():
        raise InputError("Every unlabelled row is blank, or repeats a labelled one. Give other texts.")
    if not options.teacher:
        return Teacher(fitter, targets, useful, known, None)
    descriptions = [""] * len(labels.classes)
    for label, text in (options.descriptions or {}).items():
        descriptions[labels.place(label)] = text.strip()
    if options.descriptions and not all(descriptions):
        bare = [label for label, text in zip(labels.classes, descriptions, strict=True) if not text]
        log.note(Message(f"No description is given for {listed(bare)}. Check the classes' spelling."), True)
    log.observer.stage("Embedding")
    encoder = CachingPretrained.of(Pretrained.fetch(options.teacher, options.embedding_prompt))
    texts = distinct_texts([cells.filter(useful)[:_CHECKED_TEXTS] for cells in fitter.texts])[0]
    if (unknown := encoder.unknown_share(texts)) > _MOST_UNKNOWN:
        cause = Message(
            f"The teacher cannot read {unknown:.0%} of these texts' tokens, and would do harm. "
            "Choose one that knows their language, such as ", Parameter("teacher", _MULTILINGUAL), ".",
        )  # fmt: skip
        if options.descriptions:
            raise InputError(cause)
        log.note(Message(cause, " This one is not used."), warning=True)
        return Teacher(fitter, targets, useful, known, None)
    if tunes := bool(options.effort and encoder.transformer and known.any()):
        require_pytorch()
    elif options.effort:
        reason = "no row has a true label" if encoder.transformer else "only a BERT can be"
        log.note(Message(f"The teacher is not tuned, since {reason}."), warning=True)
    sentences = Sentences(encoder, fitter, useful | known, descriptions, tunes, options.seed, log)
    return Teacher(fitter, targets, useful, known, sentences)


def true_targets(source: DataSource, unlabelled: Mask, labels: Labels, options: Options) -> Targets:
    """With an entry for every row. Those of the pile have a stand-in label, of no weight."""
    weight, count = read_weights(source.sample_weight, len(unlabelled)), int(np.sum(~unlabelled))
    true = Targets(labels, sparse.csr_array((0, labels.outputs)), None, None)
    if count:
        own = None if weight is None else weight[~unlabelled]
        true = Targets.read(labels, source.y, count, own, options.class_weight)
    stand_in = sparse.csr_array(np.eye(1, labels.outputs) * (labels.task == "multiclass"))
    y = sparse.vstack([true.y, stand_in], "csr")[np.where(unlabelled, count, np.cumsum(~unlabelled) - 1)]
    return replace(true, y=y, row_weight=weight, label_weight=np.where(unlabelled, 0.0, 1.0))


def _useful(source: DataSource, pile: Pile, fitter: TableFitter) -> Mask:
    """One of each unlabelled row that has some text. A copy of a labelled row is left to its true label."""
    order, useful = np.argsort(pile.rows, kind="stable"), np.zeros(fitter.rows, bool)
    useful[order[np.unique(fitter.fingerprints()[order], return_index=True)[1]]] = True
    texts = {place: own for place, own in enumerate(fitter.fitters) if isinstance(own, TextFitter)}
    useful &= pile.rows & np.any([own.corpus.lengths() for own in texts.values()], axis=0)
    if source.X_val is not None:
        cells = match_columns(read_input(source.X_val), fitter.columns)
        held = sum(TextFitter(cells[place], 1, own.grams).fingerprints() for place, own in texts.items())
        useful &= ~np.isin(sum(own.fingerprints() for own in texts.values()), held)
    return useful


def _drawn(rows: Mask, seed: int) -> Mask:
    drawn = np.random.default_rng([seed, 8]).permutation(np.flatnonzero(rows))[:MOST_ROWS]
    return np.isin(np.arange(len(rows)), drawn)
