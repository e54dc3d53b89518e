"""Connect to the service, and turn errors into exit codes. The code is 0 only for a match or a success."""

import json
import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from msdgr.errors import MsdgrError, SetupError
from msdgr_client import ApiError, Client, Denied, Throttled, Unavailable
from msdgr_service.cli.common.wording import with_flags

NO_MATCH, REFUSED, NO_SERVICE = 1, 2, 3
SERVICE_ERRORS = (Denied, Throttled, Unavailable)
# A rate limit ends within a minute. Commands that make many calls wait for that.
WAIT_FOR_RATE_LIMITS = {"retries": 4, "longest_wait": 61}


@contextmanager
def exit_codes(as_json: bool) -> Iterator[None]:
    """Print an expected error, and exit with the code for its kind."""
    try:
        yield
    except (ApiError, MsdgrError, SetupError, OSError) as error:
        if as_json:
            code, detail = getattr(error, "code", "invalid_request"), getattr(error, "detail", str(error))
            print(json.dumps({"code": code, "detail": detail}))
        message = with_flags(str(error)) if isinstance(error, ApiError | MsdgrError) else error
        print(f"msdgr: {message}", file=sys.stderr)
        raise typer.Exit(NO_SERVICE if isinstance(error, SERVICE_ERRORS) else REFUSED) from None


def connect(
    url: str, retries: int = 2, longest_wait: float = 2, *, key: str | None = None, timeout: float = 60
) -> Client:
    """Return a client that uses the environment's certificates, and by default its API key."""
    context = ssl.create_default_context(cafile=os.environ.get("MSDGR_SERVER_CA"))
    if certificate := os.environ.get("MSDGR_CLIENT_CERT"):
        context.load_cert_chain(certificate)
    return Client(url, key, timeout=timeout, retries=retries, longest_wait=longest_wait, tls=context)


@contextmanager
def calling(url: str, as_json: bool = False, retries: int = 2, longest_wait: float = 2) -> Iterator[Client]:
    """Give a command its client. If a call fails, print the error and exit."""
    with exit_codes(as_json), connect(url, retries, longest_wait) as client:
        yield client
