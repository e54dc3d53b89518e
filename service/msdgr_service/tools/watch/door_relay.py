"""Opens a door by calling its relay over HTTP."""

import asyncio
import json
import ssl
from contextlib import suppress

import httpx

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.results import Result
from msdgr_service.tools.watch.web import cause_of, login_request, without_password

TIMEOUT_SECONDS = 3
MAX_ANSWER_BYTES = 64 * 1024


class Relay:
    def __init__(self, camera: Camera, url: str) -> None:
        self._camera, self._url = camera, httpx.URL(url)
        self._tls = ssl.create_default_context(cafile=camera.ca_file)

    def open(self, result: Result) -> str | None:
        """Call the relay once. Return why the door may not have opened, or None if it has."""
        try:
            # httpx limits only each single read, so a relay that trickles could keep a call open for ever.
            seconds = self._camera.door_timeout or TIMEOUT_SECONDS
            status, body = asyncio.run(asyncio.wait_for(self._call(result), seconds))
        except (httpx.HTTPError, OSError, ValueError) as error:
            return cause_of(error)
        if status == httpx.codes.UNAUTHORIZED:
            return "it refused the user name or the password (HTTP status 401)"
        if not httpx.codes.is_success(status):
            return f"it answered with the HTTP status {status}"
        if self._camera.door_success:
            return None if self._camera.door_success.encode() in body else "its answer lacks door_success"
        return "its answer is a refusal" if _is_refusal(body) else None

    async def _call(self, result: Result) -> tuple[int, bytes]:
        camera = self._camera
        async with httpx.AsyncClient(verify=self._tls, trust_env=False, timeout=None) as http:
            http.headers["Accept-Encoding"] = "identity"
            request = http.build_request(
                camera.door_method, without_password(self._url), headers=camera.door_headers,
                json=None if camera.door_method == "GET" else result.model_dump(mode="json"),
            )  # fmt: skip
            reply, body = await _send(http, request)
            if login := login_request(self._url, reply):
                reply, body = await _send(http, login)
        return reply.status_code, body


async def _send(http: httpx.AsyncClient, request: httpx.Request) -> tuple[httpx.Response, bytes]:
    """Return the answer, and the start of its body."""
    reply, body = await http.send(request, stream=True), b""
    async for chunk in reply.aiter_raw():
        body += chunk
        if len(body) > MAX_ANSWER_BYTES:
            break
    await reply.aclose()
    return reply, body


def _is_refusal(body: bytes) -> bool:
    """Return whether a body is JSON with a false `success` or `ok`, or with an `error` as in JSON-RPC."""
    with suppress(ValueError, RecursionError):
        if isinstance(answer := json.loads(body), dict):
            return bool(answer.get("error")) or any(answer.get(name) is False for name in ("success", "ok"))
    return False
