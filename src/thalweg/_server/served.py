"""The model that is being served, and the file from which the next one comes."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from thalweg._answers.columns import Answerer
from thalweg._answers.options import AnswerOptions
from thalweg._errors import InputError, locating_rows, noting
from thalweg._files.model_input import batch_rows
from thalweg._messages import Row
from thalweg._model.model import Model
from thalweg._server.batching import Batcher
from thalweg._server.drift import RecentDrift
from thalweg._server.requests import RowReader, look_up, read_body

log = logging.getLogger("thalweg.serve")

_POLL_SECONDS = 0.25
_ROW_COST, _SLOWNESS = 20, 100  # a row in bytes of text, and how much reasons or an encoder add to both

Record = dict[str, Any]


class _Job(NamedTuple):
    cells: list[list[Any]]
    options: AnswerOptions


class ServedModel:
    """A request stays with the one that it met, whatever replaces it meanwhile."""

    def __init__(self, model: Model, defaults: AnswerOptions, kept: Sequence[str], threads: int) -> None:
        self.model, self.defaults, self.kept, self.threads = model, defaults, kept, threads
        self.reader = RowReader.of(model)
        self._usual = Answerer(model, defaults, threads)
        self.drift = RecentDrift(model) if model.profile else None
        self._batcher = Batcher(self._answer_jobs)
        # A first answer loads the kernels, and shows that the model can give what the options ask.
        blank = [[0.0 if column.role == "number" else None] for column in self.reader.used]
        self.schema = pa.table(self._usual.columns(self.reader.table(blank))).schema

    @property
    def silence(self) -> str:
        """Why it would leave every prediction empty, if it would."""
        if not ((rule := self._usual.rule) and rule.precision and rule.confidence is None):
            return ""
        cause = (
            f"The model abstains on every row, since it could not promise a precision of {rule.precision:g}."
        )
        return f"{cause} Train it on more rows, or for a lower precision."

    async def answer(self, body: bytes | bytearray) -> dict[str, list[Any]]:
        """The predictions, and any notes on how the cells were read."""
        rows, options = read_body(body, self.defaults)
        records = self.reader.records(rows)
        cells = self.reader.cells(records)
        key = options if self.reader.are_unambiguous(cells) else object()
        slow = options.reasons or self.model.encoder.embedding
        cost = (len(body) + len(rows) * (self.model.labels.outputs + _ROW_COST)) * (_SLOWNESS if slow else 1)
        answers, notes = await self._batcher.submit(_Job(cells, options), key, cost, bool(slow))
        if self.kept:
            answers = [
                {f"input_{name}" if name in answer else name: look_up(record, name) for name in self.kept}
                | answer
                for record, answer in zip(records, answers, strict=True)
            ]
        return {"predictions": answers} | ({"notes": notes} if notes else {})

    def _answer_jobs(self, jobs: list[_Job]) -> list[tuple[list[Record], list[str]]]:
        """Rows that could bring a note are a batch of their own."""
        options = jobs[0].options
        answerer = self._usual if options == self.defaults else Answerer(self.model, options, self.threads)
        table = self.reader.table(
            [list(chain(*parts)) for parts in zip(*(job.cells for job in jobs), strict=True)]
        )
        answers: list[Record] = []
        step = batch_rows(self.model)
        notes: dict[str | None, str] = {}
        with (
            noting(lambda note: notes.setdefault(note.column, str(note))),
            locating_rows(lambda number: Row(len(answers) + number)),
        ):
            while len(answers) < len(table):
                answers += pa.table(answerer.columns(table.slice(len(answers), step), self.drift)).to_pylist()
        rest = iter(answers)
        return [(list(islice(rest, len(job.cells[0]))), list(notes.values())) for job in jobs]


@dataclass
class ModelFile:
    """`current` is from the last version of the file that `load` accepted. `fault` is why not the latest."""

    path: Path
    load: Callable[[], ServedModel]
    fault: str | None = None
    reloads: int = 0
    failures: int = 0

    def __post_init__(self) -> None:
        self._tried = self._version()
        self.current = self.load()

    async def watch(self) -> None:
        """A new version is read once it has stood still for a moment, as it may be half copied until then."""
        earlier = self._tried
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            version = self._version()
            if version == earlier != self._tried:
                self._tried = version
                await asyncio.to_thread(self._reload)
            earlier = version

    def _reload(self) -> None:
        try:
            if (served := self.load()).silence:
                raise InputError(served.silence)
            self.current, self.fault = served, None
        except Exception as error:
            self.fault = error.message.text(command=True) if isinstance(error, InputError) else repr(error)
            self.failures += 1
            log.warning("Kept the earlier model. %s", self.fault)
        else:
            self.reloads += 1
            log.info("Took up the new %s.", self.path)

    def _version(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
