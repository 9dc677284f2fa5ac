"""The task that runs a cluster's fit. It is on a worker, since it holds the sample and the held-out rows."""

import math
import pickle
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Event, Queue, Variable, get_worker, worker_client

from thalweg._cluster.rounds import RoundRunner, encode, placed
from thalweg._model.model import Model
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.feed import Feed
from thalweg._training.options import Options
from thalweg._training.pilot import Pilot, Supply
from thalweg._training.piloted import PilotedFit
from thalweg._training.problem import Problem
from thalweg._training.progress import Observer

_MERGED_AT_ONCE = 4
# Weights travel as a task's arguments on purpose: the scheduler can then repeat the task if its worker dies.
QUIET = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class Line:
    """What the client and the conductor share, all of it kept by the scheduler."""

    def __init__(self, name: str, client: Client) -> None:
        self.news = Queue(f"{name}-news", client)  # calls for the client's observer
        self.saved = Variable(f"{name}-checkpoint", client)
        self.stop = Event(f"{name}-stop", client)


@dataclass(frozen=True)
class Job:
    name: str
    supply: Supply
    partitions: list[Any]  # each as `supply` reads it, or a Delayed of that
    options: Options
    checkpoint_name: str


def conduct(packed: bytes) -> tuple[Model | None, bool]:
    """The model, and whether it is finished. If this worker dies, Dask reruns it from the checkpoint."""
    job: Job = pickle.loads(packed)
    threads = min(job.options.threads, get_worker().state.nthreads)
    with worker_client() as client, tempfile.TemporaryDirectory() as folder, dask.config.set(QUIET):
        line, runners = Line(job.name, client), []
        relay, fit = _Relay(line), None

        def runner_for(feed: Feed, problem: Problem) -> RoundRunner:
            shared = placed(client, feed)
            shards = [dask.delayed(encode)(shared, part, n) for n, part in enumerate(job.partitions)]
            runners.append(RoundRunner(client, client.compute(shards), feed, problem))
            return runners[0]

        try:
            relay.stage("Sampling")
            pilot = _survey(client, job)
            options = replace(job.options, threads=threads)
            if ours := options.batch_size is None and not options.textbook:
                options = replace(options, batch_size=batch_for(pilot.rows))
            checkpoint = _SharedCheckpoint(Path(folder, "checkpoint"), job.checkpoint_name, line)
            fit = PilotedFit(job.supply, pilot, options, relay, checkpoint, runner_for)
            model, finished = fit.run(), True
        except KeyboardInterrupt:
            if not (fit and fit.model):
                return None, False
            model, finished = fit.model, False
        if ours:
            model.recipe["reasons"]["batch_size"] = f"for {pilot.rows:,} rows, when each step is an exchange"
        model.summary["cluster"] = {
            "workers": runners[0].workers,
            "partitions": len(job.partitions),
            "rounds": runners[0].rounds,
            "bytes_per_round": runners[0].bytes // max(runners[0].rounds, 1),
        }
        return model, finished


def batch_for(rows: int) -> int:
    """A round costs the same wait however few its rows, so batches are larger than on one machine."""
    return max(min(2 ** round(math.log2(6 * max(rows, 1) ** 0.5)), rows // 8), 1)


def _survey(client: Client, job: Job) -> Pilot:
    supply = placed(client, job.supply)
    pilots = [dask.delayed(_sample)(supply, part, number) for number, part in enumerate(job.partitions)]
    while len(pilots) > 1:
        starts = range(0, len(pilots), _MERGED_AT_ONCE)
        pilots = [dask.delayed(_merge)(supply, *pilots[at : at + _MERGED_AT_ONCE]) for at in starts]
    return client.gather(client.compute(pilots[0]), direct=True)


def _sample(supply: Supply, partition: Any, number: int) -> Pilot:
    return supply.survey(partition, number)


def _merge(supply: Supply, *pilots: Pilot) -> Pilot:
    return supply.merge(*pilots)


class _Relay(Observer):
    """Sends the client every call. Held-out rows are not asked for, so they stay here."""

    def __init__(self, line: Line) -> None:
        self.line = line
        for name in ("found", "note", "warn", "advance", "say"):
            setattr(self, name, partial(self.send, name))

    def send(self, method: str, *arguments: Any) -> None:
        self.line.news.put(pickle.dumps((method, arguments)))

    def stage(self, name: str) -> None:
        if self.line.stop.is_set():
            raise KeyboardInterrupt
        self.send("stage", name)


class _SharedCheckpoint(Checkpoint):
    """Kept by the scheduler, where it outlives this worker and where the client can fetch it."""

    def __init__(self, path: Path, name: str, line: Line) -> None:
        if saved := line.saved.get():
            path.write_bytes(saved)
        super().__init__(path, resume=bool(saved))
        self.name, self.line = name, line

    def bind(self, identity: dict[str, Any]) -> bool:
        try:
            return super().bind(identity)
        except ValueError as error:
            raise type(error)(str(error).replace(str(self.path), self.name)) from None

    def write_if_due(self) -> None:
        if self.line.stop.is_set():
            self.write()
            raise KeyboardInterrupt
        super().write_if_due()

    def write(self) -> None:
        super().write()
        self.line.saved.set(self.path.read_bytes())
        self.line.news.put(pickle.dumps(("saved", ())))
