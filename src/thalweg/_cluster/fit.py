"""The client's side of a cluster's fit: start it, pass on its news, and receive the model."""

import pickle
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker

from thalweg._atomic import replacing
from thalweg._cluster.conductor import QUIET, Job, Line, conduct
from thalweg._errors import InputError
from thalweg._model.model import Model
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.options import Options
from thalweg._training.pilot import Supply
from thalweg._training.progress import Observer

_PAUSE = 0.1
_CONNECTING_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). "
            "Start one with: dask scheduler. Then give its address, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        yield client
    finally:
        client.close()


class ClusterFit:
    """As `Fit`. The client is sent notes, progress, checkpoints and the model, and never a row."""

    def __init__(
        self,
        client: Client,
        supply: Supply,
        partitions: list[Any],
        options: Options,
        observer: Observer,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.client, self.observer, self.checkpoint = client, observer, checkpoint
        name = str(checkpoint.path) if checkpoint else "the checkpoint"
        self.job = Job(f"thalweg-{uuid.uuid4().hex}", supply, partitions, options, name)
        self.model: Model | None = None

    def run(self) -> Model:
        line = Line(self.job.name, self.client)
        line.saved.set(self._resumed())
        if not self.client.nthreads():
            self.observer.warn("The cluster has no workers yet. Training starts when one joins.")
        with dask.config.set(QUIET):
            task = self.client.submit(conduct, cloudpickle.dumps(self.job), key=self.job.name)
        try:
            try:
                self.model, finished = self._follow(task, line)
            except KeyboardInterrupt:
                # The run ends with its leg, so that it can be saved. A second Ctrl-C does not wait.
                line.stop.set()
                self.model, finished = self._follow(task, line)[0] if self.client.nthreads() else None, False
        finally:
            with suppress(OSError, RuntimeError):
                (line.stop.clear if task.done() else line.stop.set)()
                line.saved.delete()
                line.news.close()
                task.release()
        if not (finished and self.model):
            raise KeyboardInterrupt
        return self.model

    def _resumed(self) -> bytes:
        if not (self.checkpoint and self.checkpoint.resume):
            return b""
        if self.checkpoint.path.exists():
            return self.checkpoint.path.read_bytes()
        self.observer.note("There is no checkpoint to resume from, so training starts afresh.")
        return b""

    def _follow(self, task: Future, line: Line) -> tuple[Model | None, bool]:
        done = False
        while not done:
            time.sleep(_PAUSE)
            done = task.done()
            for method, arguments in map(pickle.loads, line.news.get(batch=True)):
                if method != "saved":
                    getattr(self.observer, method)(*arguments)
                elif self.checkpoint:
                    with replacing(self.checkpoint.path) as scratch:
                        scratch.write_bytes(line.saved.get())
        try:
            return task.result()
        except KilledWorker:
            raise InputError(
                "Workers kept dying on this run, most likely for lack of memory. "
                "Give each more, or split the data into smaller partitions or files."
            ) from None
