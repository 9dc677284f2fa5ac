"""Closing connections that stall, which Uvicorn would keep for ever, and refusing a body without a reset."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

PATIENCE = 10  # seconds
_PATIENCE_WHILE_STOPPING = 2
_PROGRESS_BYTES = 1024  # less than this in all that time is a stall too
_MOST_SECONDS_DISCARDING = 30
_TIMEOUT = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


class WatchedConnection(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
    """It is closed once the client has stopped sending a request, or reading an answer, for too long."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self._received, self._patience = 0, PATIENCE
        self._check(None, 0)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)

    def shutdown(self) -> None:
        self._patience = _PATIENCE_WHILE_STOPPING
        super().shutdown()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def _check(self, earlier: Any, seconds: int) -> None:
        request = self.cycle
        unanswered = request is not None and not request.response_started
        state = request, self._received // _PROGRESS_BYTES, self.transport.get_write_buffer_size()
        is_our_turn = unanswered and not request.more_body
        seconds = 0 if is_our_turn or state != earlier else seconds + 1
        self._timer = self.loop.call_later(1, self._check, state, seconds)
        if seconds >= self._patience:
            if unanswered:
                self.transport.write(_TIMEOUT)
            self.transport.abort()


class EarlyResponse(Response):
    """An answer to a request whose body is still arriving.

    The rest is read and dropped, since closing on it would reset the connection before a client that is still
    sending has read the answer.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOST_SECONDS_DISCARDING):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})
