"""The routes, and running them under Uvicorn."""

import asyncio
import socket
import time
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from thalweg._errors import InputError
from thalweg._server.connections import EarlyResponse, WatchedConnection
from thalweg._server.metrics import Metrics
from thalweg._server.openapi import describe
from thalweg._server.requests import Malformed, TooLarge
from thalweg._server.served import ModelFile, log

_STATUSES = {Malformed: 400, TooLarge: 413}
_SECONDS_TO_FINISH = 25  # within the 30 that Kubernetes allows


class Server:
    def __init__(self, file: ModelFile, most_bytes: int) -> None:
        self._file, self._most_bytes, self._metrics = file, most_bytes, Metrics(file)

    def run(self, listener: socket.socket) -> None:
        """Until SIGTERM or Ctrl-C, and then until the requests that have begun are answered."""
        routes = [
            Route("/predict", self._predict, methods=["POST"]),
            Route("/health", self._health),
            Route("/metrics", self._scrape),
            Route("/openapi.json", self._openapi),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes, lifespan=self._watching),
            access_log=False,  # it would hold the query strings
            log_config=None,
            proxy_headers=False,
            http=WatchedConnection,
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        uvicorn.Server(config).run([listener])

    @asynccontextmanager
    async def _watching(self, _: Starlette) -> AsyncIterator[None]:
        watcher = asyncio.create_task(self._file.watch())
        yield
        watcher.cancel()

    async def _predict(self, request: Request) -> Response:
        started, metrics, more = time.perf_counter(), self._metrics, True
        try:
            body, more = await self._body(request)
            if body is None:
                raise TooLarge(
                    f"The body has over {self._most_bytes:,} bytes, which is the limit. Send it in parts."
                )
            answer = await self._file.current.answer(body)
            response, predictions = _json(answer), answer["predictions"]
            metrics.rows.inc(len(predictions))
            metrics.empty.inc(sum(row.get("prediction", 0) in (None, []) for row in predictions))
        except InputError as error:
            facts = {"error": str(error), "row": error.message.row, "column": error.message.column}
            response = _json(
                {k: v for k, v in facts.items() if v is not None},
                _STATUSES.get(type(error), 422),
                EarlyResponse if more else Response,
            )
        except ClientDisconnect:
            response = _json({"error": "The body was cut short."}, 400)
        except Exception as error:
            # An exception's own words may quote a cell.
            log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            response = _json({"error": "The server failed on this request. Its log says where."}, 500)
        metrics.requests.labels(response.status_code).inc()
        metrics.seconds.observe(time.perf_counter() - started)
        return response

    async def _body(self, request: Request) -> tuple[bytearray | None, bool]:
        """The body, or None if it is too large, and whether more of it is still to come."""
        body, more, declared = bytearray(), True, int(request.headers.get("content-length", 0))
        while max(declared, len(body)) <= self._most_bytes:
            if not more:
                return body, more
            if (message := await request.receive())["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message.get("body", b"")
            more = message.get("more_body", False)
        return None, more

    async def _health(self, _: Request) -> Response:
        return _json({"status": "ok", "reloads": self._file.reloads, "reload_error": self._file.fault})

    def _scrape(self, _: Request) -> Response:
        """Starlette gives it a thread, which it needs to count the latest rows' drift."""
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _openapi(self, _: Request) -> Response:
        return _json(describe(self._file.current, self._most_bytes))


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    return listener


def _json(document: Any, status: int = 200, kind: type[Response] = Response) -> Response:
    return kind(msgspec.json.encode(document), status, media_type="application/json")
