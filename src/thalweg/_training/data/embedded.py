"""Fetching the sentence encoder that a fit asks for, and embedding the training texts with it."""

from dataclasses import replace

from thalweg._errors import InputError
from thalweg._features.embedding import CachingPretrained, EmbeddingFitter
from thalweg._features.fitter import TableFitter
from thalweg._features.pretrained import Pretrained
from thalweg._features.sentences.tuning import require_pytorch
from thalweg._messages import Either, Message, Parameter
from thalweg._model.io.file import stored_size
from thalweg._targets.labels import Labels
from thalweg._training.config.options import Options
from thalweg._training.progress import Log, counting
from thalweg._wording import sized

# Many classes differ in their topic, which the last layer holds. The others help only once rows are plenty.
_MANY_CLASSES, _FEW_ROWS_A_CLASS = 32, 50


def embedded(fitter: TableFitter, labels: Labels, options: Options, log: Log) -> TableFitter:
    if not fitter.texts:
        cure = Either('roles={"NAME": "text"}', "--roles NAME=text")
        cause = "An embedding is for text, and no column has that role. Leave the embedding out, or name the "
        raise InputError(cause, "text column with ", cure, ".")
    if options.effort:
        require_pytorch()
    log.observer.stage("Embedding")
    source = options.pretrained or _fetch(options)
    classes = labels.outputs * (labels.task == "multiclass")
    if classes >= _MANY_CLASSES and fitter.rows < _FEW_ROWS_A_CLASS * classes:
        source = source.with_last_layer_alone()
    if not source.transformer:
        cause = "The encoder is not a plain BERT, so the model names it and does not hold it. "
        log.note(Message(cause, "It will be needed wherever the model predicts."))
    embedding = EmbeddingFitter.of(
        source, list(fitter.texts), fitter.threads, counting(log, "distinct texts")
    )
    cut, limit = source.count_cut(embedding.texts)
    if cut:
        cause = f"Cut {cut:,} of {len(embedding.texts):,} distinct texts to {limit:,} tokens. "
        log.note(Message(cause, "All their words still count as words."))
    return replace(fitter, embedding=embedding)


def with_encoder(options: Options) -> Options:
    """For a cluster, whose workers then need neither the encoder's folder nor a download."""
    if not options.embedding:
        return options
    source = _fetch(options)
    original = CachingPretrained.of(source).original() if options.effort and source.transformer else None
    return replace(options, pretrained=source, original=original)


def _fetch(options: Options) -> Pretrained:
    assert options.embedding
    source = Pretrained.fetch(options.embedding, options.embedding_prompt)
    if options.max_size and (size := stored_size(source)) >= options.max_size:
        raise InputError(
            *(Parameter("max_size"), f" asks for {sized(options.max_size)}, but the encoder alone takes "),
            *(f"{sized(size)}. Allow more, or give the encoder as the ", Parameter("teacher"), " instead."),
        )
    return source
