"""Lets browser apps on other origins call the REST API (CORS)."""

import re
from collections.abc import Sequence

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from msdgr.errors import SetupError


def allow_origins(app: FastAPI, origins: Sequence[str]) -> None:
    """Allow these origins. Cookies are not allowed, because a key is only ever sent in a header."""
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=list(map(_as_browsers_send_it, origins)),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-ID", "X-Last-Event-ID"],
        )


def _as_browsers_send_it(origin: str) -> str:
    plain = origin.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9._:\[\]-]+", plain):
        raise SetupError(
            f"The CORS origin {origin} must be a scheme and a host without a path, "
            "such as https://desk.example.com:8443."
        )
    return plain.removesuffix(":443" if plain.startswith("https:") else ":80")
