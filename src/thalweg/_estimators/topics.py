"""`thalweg.topics`."""

from typing import Any

from thalweg._estimators.files import model_of
from thalweg._jobs import topics as job
from thalweg._training.progress import Observer


def topics(X: Any, count: int = 20, model: Any = None, embedding: Any = None) -> list[dict[str, Any]]:
    """Group texts into topics, and name each by its telling words. No labels are needed.

    Parameters
    ----------
    X : list of str or table
        The texts. A table's text columns are read together, and its other columns are passed over.
    count : int, default 20
        How many topics to find. There are fewer if there are fewer distinct texts.
    model : fitted model or path, optional
        Group only the rows that this model finds novel, to see what it has no class for. A model that had
        no held-out rows has no measure of novelty, so its least sure sixth of the rows are taken.
    embedding : str or path, optional
        A sentence encoder, which groups texts by meaning as well as by their words.

    Returns
    -------
    list of dict
        A record for each topic, the largest first. Its ``rows`` are positions in X, from 0, with the most
        typical first, and its ``words`` are those that set it apart. A blank text is in no topic.

    Examples
    --------
    >>> import thalweg
    >>> texts = ["my parcel is late", "refund please", "where is my parcel", "I want a refund", "parcel lost"]
    >>> [(sorted(topic["rows"]), topic["words"][0]) for topic in thalweg.topics(texts, count=2)]
    [([0, 2, 4], 'parcel'), ([1, 3], 'refund')]
    """
    return job.topics(X, count, None if model is None else model_of(model), embedding, Observer()).records
