"""The two clients, and when they try again."""

import asyncio
import os
import random
import ssl
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from msdgr_client import calls
from msdgr_client.calls import Call
from msdgr_client.errors import ApiError, Denied, NotFound, Unavailable, error_in

P = ParamSpec("P")
T = TypeVar("T")
DEFAULT_URL = "http://127.0.0.1:8000"


def _options(url: str | None, key: str | None, timeout: float, tls: ssl.SSLContext | None) -> dict[str, Any]:
    key = (key or os.environ.get("MSDGR_API_KEY", "")).strip()
    if not (key and key.isascii() and key.isprintable()):
        raise Denied("unauthenticated", "A key is needed. Set MSDGR_API_KEY.")
    try:
        base = httpx.URL(url or os.environ.get("MSDGR_URL") or DEFAULT_URL)
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host:
        raise Unavailable("unavailable", f"The service's URL must be like {DEFAULT_URL}.")
    headers = {"Authorization": f"Bearer {key}"}
    return {"base_url": base, "headers": headers, "timeout": timeout, "verify": tls or True}


@dataclass(frozen=True)
class _Patience:
    retries: int
    longest_wait: float

    def after(
        self, call: Call[T], attempt: int, outcome: httpx.Response | httpx.RequestError
    ) -> tuple[T] | float:
        """The answer, or how long to wait before the next attempt."""
        error: ApiError
        if isinstance(outcome, httpx.RequestError):
            error = Unavailable(
                "unavailable", f"{outcome.request.url.netloc.decode()} does not answer: {outcome!r}."
            )
        elif outcome.is_success:
            try:
                return (call.read(outcome.content),)
            except ValueError:
                raise Unavailable("unavailable", "The answer is not msdgr's. Check the URL.") from None
        else:
            error = error_in(outcome)
        if attempt and call.method == "DELETE" and isinstance(error, NotFound):
            return (call.read(b""),)  # The attempt that seemed to fail did it.
        wait = (error.retry_after or min(0.2 * 2**attempt, self.longest_wait)) + random.uniform(0, 0.1)
        passing = isinstance(error, Unavailable) or error.code == "rate_limited"
        if not passing or attempt >= self.retries or (error.retry_after or 0) > self.longest_wait:
            raise error
        return wait


def _blocking(build: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *arguments: P.args, **fields: P.kwargs) -> T:
        return self._send(build(*arguments, **fields))

    return method


def _awaited(build: Callable[P, Call[T]]) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *arguments: P.args, **fields: P.kwargs) -> T:
        return await self._send(build(*arguments, **fields))

    return method


class Client:
    """Threads may share one. `url` and `key` default to MSDGR_URL and MSDGR_API_KEY."""

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 10, retries: int = 2,
        longest_wait: float = 2, tls: ssl.SSLContext | None = None,
    ) -> None:  # fmt: skip
        self._http, self._patience = (
            httpx.Client(**_options(url, key, timeout, tls)),
            _Patience(retries, longest_wait),
        )

    enroll = _blocking(calls.enroll)
    verify = _blocking(calls.verify)
    identify = _blocking(calls.identify)
    get_subject = _blocking(calls.get_subject)
    list_subjects = _blocking(calls.list_subjects)
    update_subject = _blocking(calls.update_subject)
    delete_subject = _blocking(calls.delete_subject)

    def _send(self, call: Call[T], attempt: int = 0) -> T:
        try:
            step = self._patience.after(
                call, attempt, self._http.request(call.method, call.path, **call.options)
            )
        except httpx.RequestError as error:
            step = self._patience.after(call, attempt, error)
        if isinstance(step, tuple):
            return step[0]
        time.sleep(step)
        return self._send(call, attempt + 1)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 10, retries: int = 2,
        longest_wait: float = 2, tls: ssl.SSLContext | None = None,
    ) -> None:  # fmt: skip
        self._http = httpx.AsyncClient(**_options(url, key, timeout, tls))
        self._patience = _Patience(retries, longest_wait)

    enroll = _awaited(calls.enroll)
    verify = _awaited(calls.verify)
    identify = _awaited(calls.identify)
    get_subject = _awaited(calls.get_subject)
    list_subjects = _awaited(calls.list_subjects)
    update_subject = _awaited(calls.update_subject)
    delete_subject = _awaited(calls.delete_subject)

    async def _send(self, call: Call[T], attempt: int = 0) -> T:
        try:
            step = self._patience.after(
                call, attempt, await self._http.request(call.method, call.path, **call.options)
            )
        except httpx.RequestError as error:
            step = self._patience.after(call, attempt, error)
        if isinstance(step, tuple):
            return step[0]
        await asyncio.sleep(step)
        return await self._send(call, attempt + 1)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
