"""The task that runs a cluster's fit. It is on a worker, since it holds the sample and the held-out rows."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import dask
from distributed import Client, Event, Queue, Variable, get_worker, worker_client

from thalweg._compiled.threads import serial_blas
from thalweg._interrupts import Interrupted
from thalweg._messages import Either, Message
from thalweg._model.model import Model
from thalweg._training import pipeline
from thalweg._training.cluster.exact import ExactRunner
from thalweg._training.cluster.local import LocalRunner, epoch_cost, plan_descent
from thalweg._training.cluster.shards import Plan, block_shards, near, partition_shards, placed, slots
from thalweg._training.config.options import Options
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.partitions import PartitionedSource, RowTotals, settled, unchanged
from thalweg._training.data.reservoir import PartitionReader, ReservoirSample
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.loop import TrainState
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Runner
from thalweg._training.progress import Log, Observer, Silent

T = TypeVar("T")
R = TypeVar("R")

_MERGED_AT_ONCE = 4
_MEMORY_SHARE = 0.5  # of the workers', for encoded rows
# Rough figures for one core, a 10 Gbit/s link and Dask. The start's time is spread over a few epochs.
_WORK_A_SECOND, _LINK_RATE, _CROSSINGS, _EXCHANGE_SECONDS, _START_SECONDS = 4e10, 1e9, 5, 0.05, 0.5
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
    memory: float  # and its bytes of memory


@dataclass(frozen=True, kw_only=True)
class ClusterSource(PartitionedSource):
    client: Client
    job: Job
    channel: Channel

    def runner(self, dataset: Dataset, problem: Problem, observer: Observer) -> Runner:
        client, job, recipe, rows = self.client, self.job, problem.recipe, dataset.traits.rows
        homes, encoder = slots(client) or [""], self.partition_encoder(dataset)
        shared, threads, plan = placed(client, encoder), max(job.threads, len(homes)), None
        if recipe.shuffle and not recipe.textbook and recipe.batch_size < rows:
            row_bytes = 32 + dataset.traits.entries * (8 if encoder.is_sparse else 4)
            plan = plan_descent(problem, rows, threads, _MEMORY_SHARE * job.memory / (rows * row_bytes))
        if advice := _one_machine_is_faster(problem, rows, plan, job):
            observer.warn(advice)

        observer.stage("Encoding")
        if plan:
            homes = list(islice(cycle(homes), plan.threads))
            shards = block_shards(client, shared, job.partitions, plan, homes)
        else:
            shards = partition_shards(client, shared, job.partitions, recipe.shuffle)
        each = client.gather(client.map(attrgetter("totals"), shards, pure=False), direct=True)
        read = self.checked(encoder, totals := sum(each, RowTotals()))
        row_weights = placed(client, encoder.row_weights(totals))
        runner: Runner = (
            LocalRunner(client, shards, totals.rows, row_weights, problem, plan, homes, len(job.partitions))
            if plan
            else ExactRunner(client, shards, [own.rows for own in each], row_weights, problem)
        )
        runner.read = read
        return runner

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


def _one_machine_is_faster(problem: Problem, rows: int, plan: Plan | None, job: Job) -> Message | None:
    """A warning, if an estimate from the work and the exchanges says so. The exact descent has no `plan`."""
    recipe, cores = problem.recipe, job.options.threads
    work = epoch_cost(problem, rows) / _WORK_A_SECOND
    exchanges, threads = (plan.rounds, plan.threads) if plan else (-(-rows // recipe.batch_size), job.threads)
    sending = _CROSSINGS * 4 * problem.network.n_parameters / _LINK_RATE if plan else 0
    together = work / max(threads, 1) + exchanges * (_EXCHANGE_SECONDS + sending) + _START_SECONDS
    if work / min(cores, max(recipe.members, 2)) >= together:
        return None
    cause = f"{rows:,} rows are too little work to divide" if plan else "every step is an exchange"
    return Message(
        f"One machine would be faster than the cluster, since {cause}. ",
        Either("Compute the collections, or fit without a client.", "Leave out --scheduler."),
    )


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
    with unchanged(reader):
        return reader.survey(partition, number)


def _merge(reader: PartitionReader, *samples: ReservoirSample) -> ReservoirSample:
    return reader.merge(*samples)


class _Relay(Observer):
    """Sends the client every call."""

    def __init__(self, channel: Channel, command: bool) -> None:
        self.channel, self.command, self.warned = channel, command, set[str]()
        for name in ("loaded", "found", "note", "advance"):
            setattr(self, name, partial(self.send, name))

    def send(self, method: str, *arguments: Any) -> None:
        self.channel.events.put(pickle.dumps((method, arguments)))

    def warn(self, message: Message) -> None:
        if str(message) not in self.warned:
            self.warned.add(str(message))
            self.send("warn", message)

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
