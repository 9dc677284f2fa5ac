"""The client's side of a cluster's fit: start it, pass on its events, and receive the model."""

import logging
import math
import pickle
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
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
    # Dask logs a traceback for each call that a lost scheduler fails.
    levels = {
        logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))
    }
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with _telling_a_loss(client, None):
            yield client
    finally:
        with suppress(OSError, CancelledError):
            client.close()
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def _telling_a_loss(client: Client, checkpoint: Checkpoint | None) -> Iterator[None]:
    """Whatever a lost scheduler makes Dask raise becomes one message."""
    address = client.scheduler.address
    try:
        yield
    except InputError:
        raise
    except Exception:
        time.sleep(5 * _PAUSE)  # a call may fail just before the client notices
        if client.status == "running":
            raise
        cure = "train again."
        if checkpoint:
            kept = (
                f"It goes on from {checkpoint.name}"
                if checkpoint.path.is_file()
                else "No checkpoint was due yet"
            )
            cure = f"run the same command with --resume. {kept}."
        cause = f"Lost the Dask scheduler at {address}. Once the cluster is back, "
        raise InputError(cause, cure) from None


def fit_on_cluster(
    client: Client, reader: PartitionReader, partitions: list[Any], options: Options, observer: Observer,
    checkpoint: Checkpoint | None = None,
) -> FitResult:  # fmt: skip
    """Run the pipeline on a worker. The client gets notes, checkpoints and the model, but never a row."""
    if observer.callback or "optimizer" in options.custom:
        what = "a callback" if observer.callback else "an optimizer of your own"
        raise InputError(f"A cluster cannot train with {what}. Leave it out, or train without a Dask client.")
    name = checkpoint.name if checkpoint else "the checkpoint"
    options, key = with_encoder(options), f"thalweg-{uuid.uuid4().hex}"
    with _telling_a_loss(client, checkpoint):
        size = sum(client.nthreads().values()), sum(client.run(_memory_limit).values()) or math.inf
        return _fit(
            client, Job(key, reader, partitions, options, name, observer.command, *size), observer, checkpoint
        )


def _memory_limit(dask_worker: Any) -> float:
    return dask_worker.memory_manager.memory_limit or math.inf


def _fit(client: Client, job: Job, observer: Observer, checkpoint: Checkpoint | None) -> FitResult:
    channel = Channel(job.name, client)
    channel.saved.set(_resumed(checkpoint, observer))
    if not job.threads:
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
            if client.status == "running":
                (channel.stop.clear if task.done() else channel.stop.set)()
                channel.saved.delete()
                channel.events.close()
                task.release()
    if not (finished and model):
        raise Interrupted(model) if model else KeyboardInterrupt
    return FitResult(model)


def _resumed(checkpoint: Checkpoint | None, observer: Observer) -> bytes:
    """The bytes of the checkpoint to resume from, if there is one."""
    if not checkpoint:
        return b""
    if not checkpoint.resume:
        checkpoint.set_aside(observer)
    elif not checkpoint.path.exists():
        observer.note(AFRESH)
    else:
        read_checkpoint(checkpoint.path)  # so that damage is told under the user's name for the file
        return checkpoint.path.read_bytes()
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
