"""Send calls over HTTP: blocking for `Client`, and with asyncio for `AsyncClient`."""

import asyncio
import os
import ssl
import time
from typing import Any, Self, TypeVar, overload

import httpx

from msdgr_client.answers import Answer
from msdgr_client.calls import Call
from msdgr_client.errors import Denied, Unavailable, foreign_answer
from msdgr_client.retries import Attempts

DEFAULT_URL = "http://127.0.0.1:8000"
A = TypeVar("A", bound=Answer)


def _options(url: str | None, key: str | None, timeout: float, tls: ssl.SSLContext | None) -> dict[str, Any]:
    """Check the URL and the key, and return the arguments for an httpx client."""
    key = (key or os.environ.get("MSDGR_API_KEY", "")).strip()
    if not (key and key.isascii() and key.isprintable()):
        raise Denied("unauthenticated", "An API key is needed. Set MSDGR_API_KEY.")
    try:
        base = httpx.URL(url or os.environ.get("MSDGR_URL") or DEFAULT_URL)
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host:
        raise Unavailable("unavailable", f"The service's URL is not valid. It must look like {DEFAULT_URL}.")
    headers = {"Authorization": f"Bearer {key}"}
    options = {"base_url": base, "headers": headers, "timeout": timeout, "verify": tls or True}
    # Without TLS, a proxy that the environment names could read the key and the images.
    return options | {"trust_env": base.scheme == "https"}


def _parse(reply: httpx.Response, answer: type[A] | None) -> A | None:
    """Return the reply's body as an `answer`, or None for a call whose reply has no body."""
    if answer is None:
        if reply.status_code not in (204, 404):  # A web server at the wrong URL may answer 200 to anything.
            raise foreign_answer(reply)
        return None
    try:
        return answer.model_validate_json(reply.content)
    except ValueError:
        raise foreign_answer(reply) from None


class Connection:
    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 10, retries: int = 2,
        longest_wait: float = 2, tls: ssl.SSLContext | None = None,
    ) -> None:  # fmt: skip
        """Prepare to call a service. Nothing is sent until the first call.

        `url` and `key` default to the variables MSDGR_URL and MSDGR_API_KEY. `timeout` is in seconds, for
        each attempt. After a temporary failure, a call is sent again up to `retries` times, unless the
        service asks for a wait of more than `longest_wait` seconds. `tls` holds your own certificates.
        """
        self._http = httpx.Client(**_options(url, key, timeout, tls))
        self._retries, self._longest_wait = retries, longest_wait

    @overload
    def _send(self, call: Call, answer: type[A]) -> A: ...
    @overload
    def _send(self, call: Call, answer: None) -> None: ...
    def _send(self, call: Call, answer: type[A] | None) -> A | None:
        attempts = Attempts(call, self._retries, self._longest_wait)
        while True:
            try:
                reply = self._http.request(call.method, call.path, **call.options)
            except httpx.RequestError as error:
                wait = attempts.wait_after(error)
            else:
                if attempts.succeeded(reply):
                    return _parse(reply, answer)
                wait = attempts.wait_after(reply)
            time.sleep(wait)

    def close(self) -> None:
        """Close the connections. A `with` block does this at its end."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncConnection:
    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 10, retries: int = 2,
        longest_wait: float = 2, tls: ssl.SSLContext | None = None,
    ) -> None:  # fmt: skip
        """Prepare to call a service. The arguments are the same as those of `Client`."""
        self._http = httpx.AsyncClient(**_options(url, key, timeout, tls))
        self._retries, self._longest_wait = retries, longest_wait

    async def _send(self, call: Call, answer: type[A] | None) -> A | None:
        attempts = Attempts(call, self._retries, self._longest_wait)
        while True:
            try:
                reply = await self._http.request(call.method, call.path, **call.options)
            except httpx.RequestError as error:
                wait = attempts.wait_after(error)
            else:
                if attempts.succeeded(reply):
                    return _parse(reply, answer)
                wait = attempts.wait_after(reply)
            await asyncio.sleep(wait)

    async def close(self) -> None:
        """Close the connections. An `async with` block does this at its end."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
