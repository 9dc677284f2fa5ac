"""`thalweg serve` under 32 clients, beside a scikit-learn pipeline behind the same Starlette and Uvicorn.

    python benchmarks/serving.py DATA [--set imdb] [--requests 100000] [--peer-requests 10000]

DATA holds SET/train.csv.gz and SET/test.csv.gz, with the columns text and label. Each client keeps its
connection open, and sends one test row as soon as it has the last one's answer. Each server is one process
on 127.0.0.1. Every answer is compared with the one that the same model gives in this process.
"""

import argparse
import asyncio
import json
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def serve_pipeline(path, port):
    """It predicts on the event loop, which for scikit-learn is quicker than on a pool of threads."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    pipeline = pickle.loads(Path(path).read_bytes())
    classes = pipeline.classes_.tolist()

    async def predict(request):
        probabilities = pipeline.predict_proba([row["text"] for row in (await request.json())["rows"]])
        answers = [{"prediction": classes[row.argmax()], "probability": row.max()} for row in probabilities]
        return JSONResponse({"predictions": answers})

    app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
    uvicorn.run(app, host="127.0.0.1", port=int(port), access_log=False, log_config=None, proxy_headers=False)


def fitted_pipeline(train):
    """Words and pairs, as Thalweg has."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        SGDClassifier("log_loss", alpha=2e-6, random_state=0),
    ).fit(train.text, train.label)
    pipeline[1].coef_ = np.asfortranarray(pipeline[1].coef_)  # or SciPy copies them at each request
    return pipeline


@contextmanager
def started(*command):
    """A server that is given its port as the last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *command, str(port)], env=os.environ | ONE_THREAD) as process:
        try:
            watched = psutil.Process(process.pid)
            while not any(own.laddr.port == port for own in watched.net_connections()):
                if process.poll() is not None:
                    raise SystemExit("The server did not start.")
                time.sleep(0.1)
            yield watched, port
        finally:
            process.terminate()


class Load:
    """Bare sockets, so that the clients take little of the machine from the server."""

    def __init__(self, texts, expected, server, port):
        bodies = [json.dumps({"rows": [{"text": text}]}).encode() for text in texts]
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        self.requests = [head + b"Content-Length: %d\r\n\r\n" % len(body) + body for body in bodies]
        self.expected, self.server, self.port = expected, server, port

    async def run(self, count, clients):
        self.errors, self.waits, self.memory = 0, [], []
        numbers = iter(range(count))
        await asyncio.gather(*(self._client(numbers, max(count // 10, 1)) for _ in range(clients)))

    async def _client(self, numbers, tenth):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        for number in numbers:
            row, sent = number % len(self.requests), time.perf_counter()
            writer.write(self.requests[row])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
            self.waits.append(time.perf_counter() - sent)
            answered = head.startswith(b"HTTP/1.1 200")
            self.errors += (
                not answered or json.loads(body)["predictions"][0]["prediction"] != self.expected[row]
            )
            if (number + 1) % tenth == 0:
                self.memory.append(self.server.memory_info().rss / 1e6)
        writer.close()


def measure(name, command, model, test, count, clients):
    expected = model.predict(test.text.tolist())
    with started(*command) as (server, port):
        load = Load(test.text, expected.tolist(), server, port)
        asyncio.run(load.run(10 * clients, clients))
        began, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
        asyncio.run(load.run(count, clients))
        rate, cpu = count / (time.perf_counter() - began), (sum(server.cpu_times()[:2]) - cpu) / count
    median, slow = 1000 * np.percentile(load.waits, [50, 99])
    print(
        f"{name}: {rate:,.0f} requests a second, {1e6 * cpu:.0f} µs of CPU each; median {median:.1f} ms, "
        f"99% within {slow:.1f} ms; {load.errors} errors in {count:,}; "
        f"accuracy {np.mean(expected == test.label):.1%}\n"
        f"  MB after each tenth: {' '.join(f'{size:.0f}' for size in load.memory)}",
        flush=True,
    )
    return rate, cpu


def main():
    import pandas as pd

    import thalweg

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="imdb", help="a set of texts with one label each")
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--peer-requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--models", type=Path, help="a folder that keeps the trained models between runs")
    given = parser.parse_args()
    train, test = (
        pd.read_csv(given.data / given.set / f"{part}.csv.gz", dtype=str, keep_default_na=False)
        for part in ("train", "test")
    )
    test = test.sample(min(len(test), 5000), random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = (
            Path(given.models or scratch, f"{given.set}.{kind}") for kind in ("thalweg", "pickle")
        )
        if not ours.exists():
            thalweg.Classifier(random_state=0).fit(train[["text"]], train.label).save(ours)
        if not theirs.exists():
            theirs.write_bytes(pickle.dumps(fitted_pipeline(train)))
        command = ["-m", "thalweg", "serve", ours, "--port"]
        rate, cpu = measure("Thalweg", command, thalweg.Predictor(ours), test, given.requests, given.clients)
        command, pipeline = [__file__, "--pipeline", theirs], pickle.loads(theirs.read_bytes())
        peer_rate, peer_cpu = measure(
            "scikit-learn", command, pipeline, test, given.peer_requests, given.clients
        )
    print(f"Ratios: {rate / peer_rate:.1f} in requests a second, and {peer_cpu / cpu:.1f} in CPU.")


if __name__ == "__main__":
    serve_pipeline(*sys.argv[2:]) if sys.argv[1:2] == ["--pipeline"] else main()
