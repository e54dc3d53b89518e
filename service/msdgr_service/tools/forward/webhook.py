"""Posts events to a webhook, signed as Standard Webhooks (standardwebhooks.com) describes."""

import asyncio
import base64
import json
import ssl
from datetime import UTC, datetime
from http import HTTPStatus

import httpx
from standardwebhooks.webhooks import Webhook as Signer

from msdgr.errors import SetupError
from msdgr_client import Event
from msdgr_service.tools.forward.delivering import NotDelivered

TIMEOUT_SECONDS = 15
SHORTEST_SECRET = 24  # bytes
EVENT_TYPE = "msdgr.decision"


def _signer(secret: str) -> Signer:
    text = secret.removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < SHORTEST_SECRET:
        raise _secret_needed()
    return Signer(key)


def _secret_needed() -> SetupError:
    return SetupError(
        f"Set MSDGR_WEBHOOK_SECRET to whsec_ and at least {SHORTEST_SECRET} random bytes in base64. "
        "`echo whsec_$(openssl rand -base64 32)` makes one."
    )


class Webhook:
    def __init__(self, url: httpx.URL, secrets: str, tls: ssl.SSLContext) -> None:
        """`secrets` has one secret, or several with spaces between them while the receiver changes over."""
        self._url, self._signers = url, [_signer(secret) for secret in secrets.split()]
        if not self._signers:
            raise _secret_needed()
        self._name = f"the webhook at {url.netloc.decode()}"  # The rest of a URL may contain a secret.
        self._tls = tls

    def deliver(self, event: Event) -> None:
        """Post the event. Its `webhook-id` is the same in every try, so that a repeat can be recognised."""
        data, now = event.model_dump(mode="json"), datetime.now(UTC)
        body = json.dumps({"type": EVENT_TYPE, "timestamp": data["at"], "data": data})
        headers = {
            "content-type": "application/json",
            "webhook-id": event.decision_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(each.sign(event.decision_id, now, body) for each in self._signers),
        }
        try:
            # httpx limits only each single read, so a receiver that trickles could stall it for ever.
            reply = asyncio.run(asyncio.wait_for(self._post(body, headers), TIMEOUT_SECONDS))
        except (httpx.RequestError, OSError) as error:
            raise NotDelivered(f"{self._name} does not answer: {error!r}") from None
        status, wait = reply.status_code, reply.headers.get("retry-after", "")
        if status == HTTPStatus.GONE:
            raise SetupError(f"Forwarding has stopped, because {self._name} answered 410 Gone.")
        if not httpx.codes.is_success(status):
            raise NotDelivered(f"{self._name} answered {status}", float(wait) if wait.isdecimal() else None)

    async def _post(self, body: str, headers: dict[str, str]) -> httpx.Response:
        """Return the answer without its body, which is not read, however long it is."""
        # Without TLS, a proxy that the environment names could read the URL's secret and the event.
        async with (
            httpx.AsyncClient(timeout=None, verify=self._tls, trust_env=self._url.scheme == "https") as http,
            http.stream("POST", self._url, content=body, headers=headers) as reply,
        ):
            return reply
