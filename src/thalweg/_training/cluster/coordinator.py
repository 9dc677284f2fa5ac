"""The task that runs a cluster's fit. It is on a worker, since it holds the sample and the held-out rows."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

import dask
from distributed import Client, Event, Queue, Variable, get_worker, worker_client

from thalweg._compiled.threads import serial_blas
from thalweg._interrupts import Interrupted
from thalweg._model.model import Model
from thalweg._training import pipeline
from thalweg._training.cluster.exact import ExactRunner
from thalweg._training.cluster.local import LocalRunner
from thalweg._training.cluster.shards import Shard, encode, near, placed, slots
from thalweg._training.config.options import Options
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.partitions import PartitionedSource, RowTotals, settled
from thalweg._training.data.reservoir import PartitionReader, ReservoirSample
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.loop import TrainState
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Runner
from thalweg._training.progress import Log, Observer, Silent

T = TypeVar("T")
R = TypeVar("R")

_MERGED_AT_ONCE = 4
# Weights travel as a task's arguments on purpose: the scheduler can then repeat the task if its worker dies.
QUIET = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class Channel:
    """What the client and the coordinator share, all of it kept by the scheduler."""

    def __init__(self, name: str, client: Client) -> None:
        self.events = Queue(f"{name}-events", client)  # calls for the client's observer
        self.saved = Variable(f"{name}-checkpoint", client)
        self.stop = Event(f"{name}-stop", client)


@dataclass(frozen=True)
class Job:
    name: str
    reader: PartitionReader
    partitions: list[Any]  # each as `reader` reads it, or a Delayed of that
    options: Options
    checkpoint_name: str
    command: bool  # whether the client's observer is the command's
    threads: int  # the cluster's at the start, so that losing a worker does not change the result


@dataclass(frozen=True, kw_only=True)
class ClusterSource(PartitionedSource):
    client: Client
    job: Job
    channel: Channel

    def runner(self, dataset: Dataset, problem: Problem, observer: Observer) -> Runner:
        observer.stage("Encoding")
        client, encoder = self.client, self.partition_encoder(dataset, problem.recipe.shuffle)
        shared = placed(client, encoder)
        tasks = [
            dask.delayed(encode)(shared, part, number) for number, part in enumerate(self.job.partitions)
        ]
        shards = client.compute(tasks, optimize_graph=False)
        totals, read = zip(*client.gather(client.map(_counts, shards, pure=False)), strict=True)
        self.check_unchanged(sum(read))
        row_weights, recipe = placed(client, encoder.row_weights(sum(totals, RowTotals()))), problem.recipe
        given = client, shards, [own.rows for own in totals], row_weights, problem
        if recipe.textbook or not recipe.shuffle or self.job.options.batch_size is not None:
            return ExactRunner(*given)
        return LocalRunner(*given, max(self.job.threads, len(slots(client))))

    def map(self, task: Callable[[T, int, Observer], R], items: Sequence[T], threads: int) -> Iterator[R]:
        """The task holds the sample's rows, so it goes from this worker to the others, past the scheduler."""
        (shared,) = self.client.scatter([task], hash=False, direct=True)
        homes = cycle(slots(self.client))
        futures = [
            self.client.submit(_run, shared, placed(self.client, item), **near(next(homes))) for item in items
        ]
        for item, future in zip(items, futures, strict=True):
            if self.channel.stop.is_set():
                raise KeyboardInterrupt
            try:
                yield future.result()
            except CancelledError:  # the last copy of the task was on a worker that died
                yield _run(task, item)


def _counts(shard: Shard) -> tuple[RowTotals, int]:
    return shard.totals, shard.read


def _run(task: Callable[[T, int, Observer], R], item: T) -> R:
    with serial_blas():
        return task(item, 1, Silent())


def coordinate(packed: bytes) -> tuple[Model | None, bool]:
    """The model, and whether it is finished. If this worker dies, Dask reruns it from the checkpoint."""
    job: Job = pickle.loads(packed)
    # Held-out rows stay here, so there are none for a report.
    options = replace(
        job.options, threads=min(job.options.threads, get_worker().state.nthreads), for_report=False
    )
    with worker_client() as client, tempfile.TemporaryDirectory() as folder, dask.config.set(QUIET):
        channel = Channel(job.name, client)
        relay = _Relay(channel, job.command)
        try:
            relay.stage("Sampling")
            fields = settled(job.reader, _survey(client, job), relay)
            source = ClusterSource(**fields, client=client, job=job, channel=channel)
            checkpoint = _SharedCheckpoint(Path(folder, "checkpoint"), job.checkpoint_name, channel)
            return pipeline.fit(source, options, relay, checkpoint).model, True
        except KeyboardInterrupt as stop:
            return stop.best if isinstance(stop, Interrupted) else None, False


def _survey(client: Client, job: Job) -> ReservoirSample:
    reader = placed(client, job.reader)
    samples = [dask.delayed(_sample)(reader, part, number) for number, part in enumerate(job.partitions)]
    while len(samples) > 1:
        starts = range(0, len(samples), _MERGED_AT_ONCE)
        samples = [dask.delayed(_merge)(reader, *samples[at : at + _MERGED_AT_ONCE]) for at in starts]
    return client.gather(client.compute(samples[0], optimize_graph=False), direct=True)


def _sample(reader: PartitionReader, partition: Any, number: int) -> ReservoirSample:
    return reader.survey(partition, number)


def _merge(reader: PartitionReader, *samples: ReservoirSample) -> ReservoirSample:
    return reader.merge(*samples)


class _Relay(Observer):
    """Sends the client every call."""

    def __init__(self, channel: Channel, command: bool) -> None:
        self.channel, self.command = channel, command
        for name in ("loaded", "found", "note", "warn", "advance"):
            setattr(self, name, partial(self.send, name))

    def send(self, method: str, *arguments: Any) -> None:
        self.channel.events.put(pickle.dumps((method, arguments)))

    def stage(self, name: str) -> None:
        if self.channel.stop.is_set():
            raise KeyboardInterrupt
        self.send("stage", name)


class _SharedCheckpoint(Checkpoint):
    """Kept by the scheduler, where it outlives this worker and where the client can fetch it."""

    def __init__(self, path: Path, name: str, channel: Channel) -> None:
        if saved := channel.saved.get():
            path.write_bytes(saved)
        super().__init__(path, resume=bool(saved))
        self.name, self.channel = name, channel

    def save(self, stage: str, state: TrainState, log: Log, now: bool = False) -> None:
        stopped = self.channel.stop.is_set()
        super().save(stage, state, log, now or stopped)
        if stopped:
            raise KeyboardInterrupt

    def write(self) -> None:
        super().write()
        self.channel.saved.set(self.path.read_bytes())
        self.channel.events.put(pickle.dumps(("saved", ())))
