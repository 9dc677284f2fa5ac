"""The server, as a process on 127.0.0.1 that each test starts."""

import asyncio
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from thalweg import Classifier

httpx = pytest.importorskip("httpx")
pytest.importorskip("uvicorn")

TEXTS = ["a lovely superb film", "", "dull and awful", "weird zzz"]
HOUSE = {"area": 100.5, "town": "Elm", "sold": "2024-03-03", "agent": "agent 2"}


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "thalweg", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr if "Compiling" not in line)
            address = re.search(r"http://\S+", line)
            assert address, line + process.stderr.read()
            assert address[0].startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address[0], timeout=120, trust_env=False) as client:
                client.process = process
                yield client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def texts(models):
    with serving(models / "three.thalweg", "--top", 2, "--max-body", 0.1) as client:
        yield client


@pytest.fixture(scope="module")
def prices(models):
    with serving(models / "number.thalweg", "--keep", "id") as client:
        yield client


def ask(client, rows, **options):
    response = client.post("/predict", json={"rows": rows, **options})
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def predicted(thalweg, model, rows, flags=""):
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    result = thalweg(f"predict --output-format json {flags}", model, stdin=lines)
    return [pytest.approx(row, abs=1e-9) for row in json.loads(result.out)]


def metric(client, name):
    return float(re.search(rf"^{re.escape(name)} (\S+)$", client.get("/metrics").text, re.MULTILINE)[1])


def raw_request(client, headers, body=b""):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=120)
    connection.sendall(f"POST /predict HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode() + body)
    return connection


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_the_answers_are_those_of_predict_with_the_same_options(texts, prices, thalweg, models):
    rows, model = [{"text": text} for text in TEXTS], models / "three.thalweg"
    assert ask(texts, rows) == ask(texts, TEXTS) == predicted(thalweg, model, rows, "--top 2")
    assert ask(texts, rows, label=-1, threshold=0.1, reasons=2, probabilities=True, top=None) == predicted(
        thalweg, model, rows, "--label -1 --threshold 0.1 --reasons 2 --probabilities"
    )
    houses = [HOUSE | {"id": 7}, HOUSE | {"area": None, "town": "Oak", "id": 8}]
    assert ask(prices, houses) == predicted(thalweg, models / "number.thalweg", houses, "--keep id")
    assert ask(prices, []) == []


def test_a_row_may_be_a_list_or_spell_its_keys_and_numbers_otherwise(prices):
    respelled = {key.upper(): cell for key, cell in (HOUSE | {"area": "100,5"}).items()}
    assert ask(prices, [respelled]) == ask(prices, [list(HOUSE.values())]) == ask(prices, [HOUSE])


@pytest.mark.parametrize(
    ("row", "column"),
    [
        (HOUSE | {"area": "large"}, "area"),
        (HOUSE | {"area": [1, 2]}, "area"),
        (HOUSE | {"sold": "soon"}, "sold"),
        (HOUSE | {"town": {"name": "Elm"}}, "town"),
        ({key: cell for key, cell in HOUSE.items() if key != "agent"}, "agent"),
        ("a house", None),
        (None, None),
    ],
)
def test_a_bad_row_gets_a_422_that_names_it_and_the_column(prices, row, column):
    response = prices.post("/predict", json={"rows": [HOUSE, row]})
    refusal = response.json()
    assert (response.status_code, refusal["row"], refusal.get("column")) == (422, 2, column)
    assert "row 2" in refusal["error"]


@pytest.mark.parametrize(
    ("body", "status", "phrase"),
    [
        (b"{", 400, "JSON"),
        (b'{"rows": ["\xff"]}', 400, "UTF-8"),
        (b"[" * 50_000, 400, "JSON"),
        (b'["fine"]', 422, "rows"),
        (b'{"rows": [], "tpo": 1}', 422, "'top'"),
        (b'{"rows": [], "top": "many"}', 422, "top"),
        (b'{"rows": [], "label": "other"}', 422, "classes are"),
        (json.dumps({"rows": [""] * 10_001}).encode(), 413, "10,000"),
    ],
    ids=range(8),
)
def test_a_bad_body_is_refused_with_its_cause(texts, body, status, phrase):
    response = texts.post("/predict", content=body)
    assert (response.status_code, phrase in response.json()["error"]) == (status, True)


def test_a_long_body_gets_a_413_before_it_has_been_sent(texts):
    unfinished = b"20000\r\n" + b" " * 0x20000 + b"\r\n"
    for request in (["Content-Length: 100001"], ["Transfer-Encoding: chunked", unfinished]):
        with raw_request(texts, *request) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_requests_at_once_get_their_own_answers_and_errors(prices):
    """Alone, 1,234 is over a thousand. Beside 1,5 it would be read as a decimal."""
    rows = [HOUSE | {"area": area} for area in (40, 150.5, "1,234", "1,5", None)]
    rows += [HOUSE | {"sold": "2024-13-45"}]

    def outcome(row):
        answer = prices.post("/predict", json={"rows": [row]}).json()
        return answer.get("error") or round(answer["predictions"][0]["prediction"], 6)

    alone = list(map(outcome, rows))
    assert (len(set(alone)), "row 1" in alone[-1]) == (6, True)
    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(outcome, rows * 20)) == alone * 20


def test_the_description_and_the_metrics_follow_the_model(prices):
    route = prices.get("/openapi.json").json()["paths"]["/predict"]["post"]
    row = route["requestBody"]["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
    assert row["anyOf"][0]["required"] == list(HOUSE)
    assert "number" in row["anyOf"][0]["properties"]["area"]["type"]
    rows = metric(prices, "thalweg_rows_total")
    ask(prices, [HOUSE] * 3)
    assert metric(prices, "thalweg_rows_total") == rows + 3


def test_drift_is_counted_by_column_and_kind(prices):
    unknown = 'thalweg_drift_rows_total{column="town",kind="unknown_categories"}'
    before = metric(prices, unknown)
    for _ in range(2):
        ask(prices, [HOUSE | {"town": "Yew"}] * 1500)
    assert metric(prices, unknown) == before + 3000
    assert metric(prices, 'thalweg_drift{column="town",kind="unknown_categories"}') == 1


@pytest.mark.filterwarnings("ignore:A precision")
def test_a_model_that_abstains_on_every_row_is_announced_and_never_reloaded(models, tmp_path):
    path, silent = tmp_path / "m", Classifier(precision=0.99, n_jobs=1).fit(TEXTS, [0, 1, 0, 1])
    silent.save(path)
    with serving(path) as client:
        assert "abstains on every row" in [client.process.stderr.readline() for _ in range(2)][1]
        shutil.copy(models / "two.thalweg", path)
        assert eventually(lambda: client.get("/health").json()["reloads"] == 1)
        silent.save(path)
        assert eventually(lambda: "abstains" in (client.get("/health").json()["reload_error"] or ""))
        assert ask(client, ["superb lovely"])[0]["prediction"] == "good"


def test_a_replaced_model_is_taken_up_a_damaged_one_is_not_and_sigterm_finishes(models, tmp_path):
    path = Path(shutil.copy(models / "two.thalweg", tmp_path))
    with serving(path) as client:

        def label():
            return ask(client, ["superb SECRET lovely"])[0]["prediction"]

        assert label() == "good"
        path.write_bytes((models / "three.thalweg").read_bytes()[:-100])
        assert eventually(lambda: label() == "good" and client.get("/health").json()["reload_error"])
        assert metric(client, 'thalweg_reloads_total{outcome="refused"}') == 1
        shutil.copy(models / "three.thalweg", path)
        assert eventually(lambda: label() == "=1+1")
        assert client.get("/health").json() == {"status": "ok", "reloads": 1, "reload_error": None}

        matrix = np.random.default_rng(0).normal(size=(40, 2))
        Classifier(epochs=1, n_jobs=1).fit(matrix, matrix[:, 0] > 0).save(path)
        assert eventually(lambda: client.get("/health").json()["reloads"] == 2)
        assert client.post("/predict?SECRET", json={"rows": [[1, "SECRET"]]}).json()["column"] == "2"

        body = b'{"rows": [[1, 2]]}'
        with raw_request(client, f"Content-Length: {len(body)}\r\nExpect: 100-continue") as connection:
            assert b"100 Continue" in connection.recv(100)
            client.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            connection.sendall(body)
            assert b'"predictions"' in connection.makefile("rb").read()
        log = client.process.stderr.read()
        assert (client.process.wait(), "damaged" in log, "SECRET" in log) == (0, True, False)


def test_what_would_stop_it_serving_is_said_at_the_start(thalweg, models, monkeypatch):
    model = models / "two.thalweg"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert thalweg(f"serve --port {port}", model).refuses("in use", "--port")
        assert thalweg(f"serve --port {port} --label ugly", model).refuses("--label", "'good'")
        monkeypatch.setitem(sys.modules, "uvicorn", None)
        assert thalweg(f"serve --port {port}", model).refuses("thalweg[serve]")


def test_null_turns_any_option_off(texts):
    (row,) = ask(texts, TEXTS[:1], top=None, probabilities=None, supporting=None)
    assert list(row) == ["prediction", "probability"]


def test_a_client_that_sends_all_of_a_large_body_before_it_reads_gets_the_413(texts):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413") as refusal:
        opener.open(f"{texts.base_url}/predict", b" " * 30_000_000)
    assert "limit" in json.load(refusal.value)["error"]


def test_stalled_connections_are_closed_and_do_not_hold_up_sigterm(models):
    with serving(models / "two.thalweg") as client:
        in_headers = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=120)
        in_headers.sendall(b"POST /predict HTTP/1.1\r\nHost: loc")
        with in_headers, raw_request(client, "Content-Length: 100", b"{") as in_body:
            assert (in_headers.recv(100), in_body.recv(12)) == (b"", b"HTTP/1.1 408")
        with raw_request(client, "Content-Length: 100\r\nExpect: 100-continue") as stalled:
            assert b"100 Continue" in stalled.recv(100)
            client.process.send_signal(signal.SIGTERM)
            assert stalled.recv(12) == b"HTTP/1.1 408"
        assert (client.process.wait(), "timeout graceful" in client.process.stderr.read()) == (0, False)


def test_a_light_request_does_not_wait_for_a_heavy_one():
    from thalweg._server.batching import Batcher

    begun, released = threading.Event(), threading.Event()

    def answer(items):
        if items == ["heavy"]:
            begun.set()
            return [released.wait(60)]
        return items

    async def both():
        batcher = Batcher(answer)
        heavy = asyncio.create_task(batcher.submit("heavy", "key", 5_000_000, slow=True))
        await asyncio.to_thread(begun.wait)
        light = [await batcher.submit("light", "key", 100, slow) for slow in (False, True)]
        released.set()
        return light, await heavy

    assert asyncio.run(both()) == (["light", "light"], True)


def test_a_request_hears_of_its_own_odd_cells_and_may_send_lists(tmp_path):
    X = {"size": np.arange(60) / 7, "loc": [[row / 3, row % 5] for row in range(60)]}
    Classifier(epochs=2, random_state=0).fit(X, np.arange(60) % 2).save(tmp_path / "m")
    with serving(tmp_path / "m") as client:
        rows = [{"size": size, "loc": [1.5, 2]} for size in ("1.234", "1,5")]
        both, alone = (client.post("/predict", json={"rows": own}).json() for own in (rows, rows[:1]))
        longer = client.post("/predict", json={"rows": [{"size": 1, "loc": [1.5, 2, 3]}]})
    assert "list of 2 numbers" in longer.json()["error"]
    assert "'1,5' in row 2" in both["notes"][0]
    assert alone == {"predictions": both["predictions"][:1]}
