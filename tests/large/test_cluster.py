import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import thalweg
from thalweg._cli.output.progress import ProgressDisplay
from thalweg._errors import InputError
from thalweg._training.cluster import coordinator, local
from thalweg._training.progress import Observer

distributed = pytest.importorskip("distributed")
da, db, dd = (pytest.importorskip(f"dask.{name}") for name in ("array", "bag", "dataframe"))

pytestmark = pytest.mark.filterwarnings("ignore:One machine would be faster")

PLAIN = {
    "validation_fraction": 0,
    "dropout": 0,
    "input_dropout": 0,
    "schedule": "constant",
    "random_state": 0,
}


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def write_parts(rows, count):
    for number, places in enumerate(np.array_split(np.arange(len(rows)), count)):
        rows.iloc[places].to_csv(f"part{number}.csv", index=False)


def test_partitions_sorted_by_label_score_as_one_machine(client, reviews):
    rows, test = reviews(3000), reviews(3000, seed=1)
    frame, unseen = dd.from_pandas(rows, npartitions=4), dd.from_pandas(test, npartitions=3)
    model = thalweg.Classifier(epochs=3, random_state=0).fit(frame.text, frame.label)
    alone = thalweg.Classifier(epochs=3, random_state=0).fit(rows.text, rows.label)
    assert model.score(unseen.text, unseen.label) > alone.score(test.text, test.label) - 0.02
    usage = model._fitted.summary.cluster
    assert usage.workers == 2
    assert usage.rounds == 3 * 4  # where an exchange at every step would take 3 × 85
    assert isinstance(model.predict(unseen.text), da.Array)
    assert np.array_equal(model.predict(unseen.text).compute(), model.predict(test.text))
    assert np.array_equal(model.predict_proba(unseen.text).compute(), model.predict_proba(test.text))


@pytest.mark.parametrize(
    "settings", [{"optimizer": "sgd"}, {"optimizer": "momentum", "weight_decay": 0.1}, {"recipe": "textbook"}]
)
@pytest.mark.parametrize("chunks", [(5, 0, 95, 200), 25])
def test_full_batch_steps_equal_one_machines(client, settings, chunks):
    random = np.random.default_rng(0)
    X, y, weight = random.normal(size=(300, 6)), np.sort(random.integers(3, size=300)), random.random(300)
    init = [random.normal(size=(6, 5)), random.normal(size=(5, 3))], [np.zeros(5), np.zeros(3)]
    model = thalweg.Classifier(
        init=init, roles="raw", batch_size="full", epochs=2, learning_rate=0.3, class_weight="balanced"
    ).set_params(**PLAIN, **settings)
    alone, losses = model.fit(X, y, weight)._fitted.theta(), model.history_["loss"]
    model.fit(da.from_array(X, (chunks, 3)), *(da.from_array(cells, (chunks,)) for cells in (y, weight)))
    rounding = 1e-12 if "recipe" in settings else 1e-5
    assert model._fitted.theta() == pytest.approx(alone, abs=rounding)
    assert model.history_["loss"] == pytest.approx(losses, abs=rounding)


def test_sparse_batches_equal_one_machines_and_send_only_their_weights(client):
    X = sparse.random_array((200, 50_000), density=1e-4, format="csr", rng=0)
    y = np.arange(200) % 2
    model = thalweg.Classifier(
        hidden=(8,), roles="raw", optimizer="adam", batch_size=64, shuffle=False, epochs=2, learning_rate=0.01
    ).set_params(activation="tanh", **PLAIN)
    alone = model.fit(X, y).predict_proba(X)
    model.fit(da.from_array(sparse.csr_matrix(X), (50, -1), asarray=False), da.from_array(y, 50))
    assert model.predict_proba(X) == pytest.approx(alone, abs=1e-5)
    traffic = model._fitted.summary.cluster
    assert traffic.rounds == 8
    assert 0 < traffic.bytes_per_round < 4 * model.n_parameters_ / 50


@pytest.mark.parametrize(
    ("settings", "centre"),
    [
        ({"loss": "absolute_error"}, np.log(2)),
        ({"loss": "quantile", "quantile": 0.9}, np.log(10)),
        ({"loss": "poisson"}, 1),
        ({"loss": "huber"}, 0.9),
    ],
)
def test_each_loss_finds_its_own_centre(client, settings, centre):
    """The noise is exponential, so its median, ninth decile and mean differ."""
    random = np.random.default_rng(0)
    X = random.integers(2, size=(6000, 1)) + random.normal(0, 0.01, (6000, 1))
    y = 5 * X[:, 0].round() + random.exponential(size=6000)
    model = thalweg.Regressor(hidden=(16,), dropout=0, random_state=0, epochs=8, **settings)
    spread = da.from_array(X, (3000, 1)), da.from_array(y, 3000)
    model.fit(*spread)
    assert np.mean(model.predict(X) - 5 * X[:, 0].round()) == pytest.approx(centre, abs=0.2)

    start = [np.full((1, 1), 0.5)], [np.zeros(1)]
    exact = thalweg.Regressor(init=start, roles="raw", batch_size="full", epochs=2, **PLAIN, **settings)
    exact.set_params(optimizer="sgd", learning_rate=0.1)
    assert exact.fit(X, y).predict(X) == pytest.approx(exact.fit(*spread).predict(X), abs=1e-3)


def test_folds_run_on_every_worker_and_score_as_on_one_machine(cluster, client, command, reviews):
    write_parts(reviews(600), 2)
    line = "train part*.csv -t label --epochs 2 --folds 4 --seed 0 -o"
    with distributed.get_task_stream(client) as stream:
        command(f"{line} spread --scheduler {cluster.scheduler_address}")
    assert len({task["worker"] for task in stream.data if str(task["key"]).startswith("_run")}) == 2
    command(f"{line} alone")
    spread, alone = (thalweg.load(name)._fitted.fold_scores for name in ("spread", "alone"))
    assert np.mean(spread) == pytest.approx(np.mean(alone), abs=0.03)


def test_a_table_regresses_and_the_seed_decides(client, houses):
    frame, test = dd.from_pandas(houses(2000), npartitions=3), houses(300, seed=1)
    X, model = frame[["area", "town"]], thalweg.Regressor(epochs=4, random_state=0)
    first = model.fit(X, frame.price)._fitted.theta()
    assert np.array_equal(model.fit(X, frame.price)._fitted.theta(), first)
    assert model.score(test, test.price) > 0.8
    assert model.predict(X[X.area > 190]).compute() == pytest.approx(model.predict(X[X.area > 190].compute()))


def test_bags_take_several_labels_and_validation_rows(client, reviews):
    rows = reviews(400)
    X = db.from_sequence(rows.text, npartitions=2)
    y = db.from_sequence([[label, "any"] for label in rows.label], npartitions=2)
    model = thalweg.Classifier(epochs=1, random_state=0).fit(X, y, X_val=X, y_val=y)
    assert model._fitted.summary.held_out_rows == 400
    assert list(model.predict(X).compute()) == model.predict(list(rows.text))


def test_mismatched_collections_are_refused(client, reviews):
    rows = reviews(200)
    frame, model = dd.from_pandas(rows, npartitions=2), thalweg.Classifier()
    for y, phrase in (
        (rows.label, "each as a Dask"),
        (frame.label.repartition(npartitions=1), "2 partitions but y has 1"),
        (frame.label[frame.label == "good"], "100 rows of X but"),
    ):
        with pytest.raises(InputError, match=phrase):
            model.fit(frame.text, y)
    with pytest.raises(InputError, match="one partition's rows"):
        model.partial_fit(frame.text, frame.label)


def test_without_a_client_collections_stream(reviews):
    frame = dd.from_pandas(reviews(1000), npartitions=3)
    model = thalweg.Classifier(epochs=2, random_state=0).fit(frame[["text"]], frame.label)
    assert model._fitted.summary.cluster is None
    assert model.score(frame[["text"]], frame.label) > 0.85


def test_the_command_trains_on_files_that_the_client_never_sees(cluster, command, reviews, monkeypatch):
    rows = reviews(1500)
    write_parts(rows, 3)
    received, loads = [], distributed.protocol.loads

    def recorded(frames, *arguments, **keywords):
        message = loads(frames, *arguments, **keywords)
        received.append(b"".join(map(bytes, frames)))
        return message

    # The scheduler is in this process too, so this shows that no row passes through it either.
    monkeypatch.setattr(distributed.protocol, "loads", recorded)
    printed = command(f"train part*.csv -t label --epochs 3 -o m --scheduler {cluster.scheduler_address}")
    assert "2 workers" in printed and "1,500 rows" in printed
    assert thalweg.load("m").score(rows, rows.label) > 0.85
    everything = b"".join(received)
    assert b"w301" in everything
    assert not any(text.encode() in everything for text in rows.text[::10])


def test_ctrl_c_keeps_a_model_and_resumes_to_the_same_weights(cluster, command, houses, monkeypatch):
    write_parts(houses(600), 2)
    line = f"train part*.csv -t price --epochs 8 --hidden 8 --scheduler {cluster.scheduler_address} -o"
    command(f"{line} unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(
            ProgressDisplay, "advance", lambda _, done, *__: done == 1 and signal.raise_signal(signal.SIGINT)
        )
        assert "--resume" in command(f"{line} m", status=130)
    assert "m.checkpoint" in command(f"{line} m --resume --seed 9", status=2)
    command(f"{line} m --resume")
    assert np.array_equal(*(thalweg.load(name)._fitted.theta() for name in ("m", "unbroken")))
    assert not Path("m.checkpoint").exists()


def test_the_command_names_the_file_of_a_bad_cell(cluster, command, houses):
    rows = houses(600).assign(weight="1")
    rows.loc[310, "weight"] = "-2"
    write_parts(rows, 2)
    line = f"train part*.csv -t price --weight weight --scheduler {cluster.scheduler_address}"
    printed = command(line, status=2)
    assert "in row 11 of" in printed and "part1.csv" in printed.replace(" ", "")
    assert "one machine" in command(f"{line} --stream", status=2)


@pytest.mark.parametrize("conducting", [False, True])
def test_a_run_finishes_with_the_same_weights_after_a_worker_is_killed(client, houses, conducting):
    frame = dd.from_pandas(houses(6000), npartitions=4)
    model = thalweg.Regressor(hidden=(8,), epochs=4, random_state=0)
    unbroken, killed = model.fit(frame[["area", "town"]], frame.price)._fitted.theta(), []

    class Killer(Observer):
        def advance(self, done, total, text):
            if not killed:
                for address, keys in client.processing().items():
                    if any(str(key).startswith("thalweg-") for key in keys) == conducting:
                        killed.append(client.run(os.getpid, workers=[address])[address])
                os.kill(killed[0], signal.SIGKILL)

    model._fit(frame[["area", "town"]], frame.price, observer=Killer())
    assert killed[0] not in client.run(os.getpid).values()
    assert np.array_equal(model._fitted.theta(), unbroken)


@pytest.mark.parametrize("rearranged", ["merge", "shuffle"])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_merged_or_shuffled_frame_keeps_each_label_with_its_row(request, rearranged, on_cluster):
    if on_cluster:
        request.getfixturevalue("client")
    x = np.random.default_rng(0).normal(size=3000)
    rows = pd.DataFrame({"key": np.arange(3000), "x": x, "label": x > 0})
    frame, other = (dd.from_pandas(rows[names], npartitions=6) for names in (["key", "x"], ["key", "label"]))
    frame = frame.merge(other, on="key") if rearranged == "merge" else dd.from_pandas(rows, 6).shuffle("key")
    model = thalweg.Classifier(epochs=4, random_state=0).fit(frame[["x"]], frame.label)
    assert model.score(rows[["x"]], rows.label) > 0.97
    assert model.score(frame[["x"]], frame.label) == model.score(rows[["x"]], rows.label)


def test_arrays_from_separate_shuffles_are_refused(houses):
    frame = dd.from_pandas(houses(200), npartitions=3).shuffle("town", shuffle_method="disk")
    with pytest.raises(InputError, match="separate shuffles"):
        thalweg.Regressor().fit(frame[["area"]].to_dask_array(), frame.price.to_dask_array())


@pytest.mark.parametrize("shuffled", [False, True])
def test_each_partition_is_read_once_a_pass(houses, shuffled):
    rows, reads = houses(600), []

    def read(number):
        reads.append(number)
        return rows[100 * number : 100 * number + 100]

    frame = dd.from_map(read, range(6), meta=rows[:0])
    frame = frame.shuffle("area") if shuffled else frame
    thalweg.Regressor(epochs=1).fit(frame[["area", "town"]], frame.price)
    assert (sorted(reads) if shuffled else reads) == (
        sorted([*range(6)] * 2) if shuffled else [*range(6)] * 2
    )


def test_rows_that_change_between_the_passes_are_refused(houses):
    sizes = iter([400, 300])
    frame = dd.from_map(lambda _: houses(next(sizes)), [0], meta=houses(1)[:0])
    with pytest.raises(InputError, match=r"it had 400 rows .* now has 300"):
        thalweg.Regressor().fit(frame[["area", "town"]], frame.price)


def test_weights_that_travel_in_pieces_arrive_the_same(client, reviews):
    frame, model = dd.from_pandas(reviews(2000), npartitions=2), thalweg.Classifier(epochs=1, random_state=0)
    with distributed.get_task_stream(client) as stream:
        whole = model.fit(frame.text, frame.label)._fitted.theta()
    assert len({task["worker"] for task in stream.data if str(task["key"]).startswith("descend")}) == 2
    name, usual = "thalweg._training.cluster.local", local.LINK_BYTES
    client.run(lambda: setattr(sys.modules[name], "LINK_BYTES", 1000))
    try:
        assert np.array_equal(model.fit(frame.text, frame.label)._fitted.theta(), whole)
    finally:
        client.run(lambda: setattr(sys.modules[name], "LINK_BYTES", usual))


def test_a_batch_size_keeps_the_local_mode_and_the_gates(client, houses):
    frame = dd.from_pandas(houses(2000), npartitions=2)
    with pytest.warns(UserWarning, match="One machine would be faster"):
        model = thalweg.Regressor(batch_size=16, epochs=2).fit(frame[["area", "town"]], frame.price)
    assert model.recipe_["gate_rate"]
    assert model._fitted.summary.cluster.rounds <= 2 * 4


@pytest.fixture
def own_scheduler(tmp_path):
    """The address of a scheduler in a process of its own, which has one worker, and that process."""
    script = (
        "from distributed import LocalCluster\n"
        "cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol='tcp',\n"
        "    host='127.0.0.1', dashboard_address=None, silence_logs=50)\n"
        "print(cluster.scheduler_address, flush=True)\n"
        "input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=tmp_path
    ) as process:
        yield process.stdout.readline().strip(), process
        process.kill()


def test_a_lost_scheduler_is_one_message(own_scheduler, houses, tmp_path):
    (address, process), path = own_scheduler, tmp_path / "a.csv"
    houses(2000).to_csv(path, index=False)
    line = [
        sys.executable,
        "-m",
        "thalweg",
        "train",
        path,
        "-t",
        "price",
        "--epochs",
        "9999",
        "--scheduler",
        address,
    ]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as run:
        next(text for text in run.stderr if "One machine" in text)
        time.sleep(1)
        process.kill()
        told = " ".join(run.stderr.read().split())
    assert run.returncode == 2
    assert "Lost the Dask scheduler" in told and "--resume" in told
    assert "Traceback" not in told and "distributed" not in told, told


def test_a_file_that_is_replaced_by_one_as_long_is_refused(command, houses, monkeypatch):
    write_parts(houses(600), 2)
    runner = coordinator.ClusterSource.runner

    def replaced(*arguments):
        write_parts(houses(600, seed=1), 2)
        return runner(*arguments)

    monkeypatch.setattr(coordinator.ClusterSource, "runner", replaced)
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, processes=False, **settings) as own:
        printed = command(f"train part*.csv -t price --scheduler {own.scheduler_address}", status=2)
    assert "changed during training" in printed
