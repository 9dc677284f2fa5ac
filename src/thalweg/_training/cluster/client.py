"""The client's side of a cluster's fit: start it, pass on its events, and receive the model."""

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
from thalweg._errors import InputError
from thalweg._interrupts import Interrupted
from thalweg._messages import Message
from thalweg._model.model import Model
from thalweg._training.cluster.coordinator import QUIET, Channel, Job, coordinate
from thalweg._training.config.options import Options
from thalweg._training.data.embedded import with_encoder
from thalweg._training.data.reservoir import PartitionReader
from thalweg._training.optimize.checkpoint import AFRESH, Checkpoint
from thalweg._training.optimize.checkpoint_file import read_checkpoint
from thalweg._training.pipeline import FitResult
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


def fit_on_cluster(
    client: Client, reader: PartitionReader, partitions: list[Any], options: Options, observer: Observer,
    checkpoint: Checkpoint | None = None,
) -> FitResult:  # fmt: skip
    """Run the pipeline on a worker. The client gets notes, checkpoints and the model, but never a row."""
    if observer.callback or "optimizer" in options.custom:
        what = "a callback" if observer.callback else "an optimizer of your own"
        raise InputError(f"A cluster cannot train with {what}. Leave it out, or train without a Dask client.")
    name = checkpoint.name if checkpoint else "the checkpoint"
    threads = sum(client.nthreads().values())
    options = with_encoder(options)
    job = Job(f"thalweg-{uuid.uuid4().hex}", reader, partitions, options, name, observer.command, threads)
    channel = Channel(job.name, client)
    channel.saved.set(_resumed(checkpoint, observer))
    if not threads:
        observer.warn(Message("The cluster has no workers yet. Training starts when one joins."))
    with dask.config.set(QUIET):
        task = client.submit(coordinate, cloudpickle.dumps(job), key=job.name)
    try:
        try:
            model, finished = _follow(task, channel, observer, checkpoint)
        except KeyboardInterrupt:
            # The run ends with its chunk, so that it can be saved. A second Ctrl-C does not wait.
            channel.stop.set()
            model, finished = (
                _follow(task, channel, observer, checkpoint)[0] if client.nthreads() else None,
                False,
            )
    finally:
        with suppress(OSError, RuntimeError):
            (channel.stop.clear if task.done() else channel.stop.set)()
            channel.saved.delete()
            channel.events.close()
            task.release()
    if not (finished and model):
        raise Interrupted(model) if model else KeyboardInterrupt
    return FitResult(model)


def _resumed(checkpoint: Checkpoint | None, observer: Observer) -> bytes:
    if not (checkpoint and checkpoint.resume):
        return b""
    if checkpoint.path.exists():
        read_checkpoint(checkpoint.path)  # so that damage is told under the user's name for the file
        return checkpoint.path.read_bytes()
    observer.note(AFRESH)
    return b""


def _follow(
    task: Future, channel: Channel, observer: Observer, checkpoint: Checkpoint | None
) -> tuple[Model | None, bool]:
    done = False
    while not done:
        time.sleep(_PAUSE)
        done = task.done()
        for method, arguments in map(pickle.loads, channel.events.get(batch=True)):
            if method != "saved":
                getattr(observer, method)(*arguments)
            elif checkpoint:
                with checkpoint.tolerating_failure(observer), replacing(checkpoint.path) as scratch:
                    scratch.write_bytes(channel.saved.get())
    try:
        return task.result()
    except KilledWorker:
        raise InputError(
            "Workers kept dying on this run, most likely for lack of memory. "
            "Give each more, or split the data into smaller partitions or files."
        ) from None
