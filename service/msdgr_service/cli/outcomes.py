"""Exit codes that a script can act on. Only a match, or work done, is 0."""

import json
import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from msdgr.errors import MsdgrError, SetupError
from msdgr_client import ApiError, Client, Denied, Throttled, Unavailable

NO_MATCH, REFUSED, NO_SERVICE = 1, 2, 3
SERVICE_TROUBLE = (Denied, Throttled, Unavailable)


@contextmanager
def exit_codes(as_json: bool) -> Iterator[None]:
    try:
        yield
    except (ApiError, MsdgrError, SetupError, OSError) as error:
        if as_json:
            print(
                json.dumps(
                    {
                        "code": getattr(error, "code", "invalid_request"),
                        "detail": getattr(error, "detail", str(error)),
                    }
                )
            )
        print(f"msdgr: {error}", file=sys.stderr)
        raise typer.Exit(NO_SERVICE if isinstance(error, SERVICE_TROUBLE) else REFUSED) from None


def connect(url: str, retries: int = 2, longest_wait: float = 2) -> Client:
    context = ssl.create_default_context(cafile=os.environ.get("MSDGR_SERVER_CA"))
    if certificate := os.environ.get("MSDGR_CLIENT_CERT"):
        context.load_cert_chain(certificate)
    return Client(url, timeout=60, retries=retries, longest_wait=longest_wait, tls=context)


def in_words(match: bool, score: float | None, threshold: float | None) -> str:
    figures = "" if score is None or threshold is None else f" (score {score:.1f}, threshold {threshold:.1f})"
    return ("match" if match else "no match") + figures
