"""Makes one call through each interface. Each function prepares the call, and returns what is timed."""

import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlencode

import grpc
from playwright.sync_api import Browser

from benchmarks.speed.features.site import Site
from examples.local_service import MSDGR, environment
from msdgr_client import Client
from msdgr_service.grpc import matcher_pb2
from msdgr_service.server.api.calls import CALLS
from tests.service.server.api.console.screen import Screen

Timed = Callable[[], object]
FLAGS = {"q": "search"}
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@dataclass(frozen=True)
class Use:
    """One use of a feature."""

    call: str  # its name in the table of calls
    fields: Mapping[str, Any]
    command: str  # what comes before the images and the flags. `{}` is the subject_id
    page: str | None = None  # the console's page, with the parameters in `params`
    params: Mapping[str, str] = field(default_factory=dict)
    button: str | None = None  # what is pressed after the images are chosen. Without it, the page is loaded
    images: list[bytes] = field(default_factory=list)
    key: str | None = None  # by default an admin's
    before: Timed = lambda: None  # It runs before each call, and is not timed.


def environment_of(site: Site, key: str | None = None) -> dict[str, str]:
    return environment(
        MSDGR_URL=str(site.service.rest.base_url),
        MSDGR_API_KEY=key or site.service.key,
        MSDGR_EXPORT_PASSPHRASE="a long passphrase",
    )


def _path_and_fields(use: Use) -> tuple[str, dict[str, Any]]:
    fields = dict(use.fields)
    return re.sub(r"{(\w+)[^}]*}", lambda name: fields.pop(name[1], "default"), CALLS[use.call].path), fields


@contextmanager
def rest(site: Site, use: Use) -> Iterator[Timed]:
    http, call, (path, fields) = site.service.rest, CALLS[use.call], _path_and_fields(use)
    options: dict[str, Any] = {"json" if call.has_body else "params": fields}
    if use.images:
        options = {"data": fields, "files": [("image", each) for each in use.images]}
    headers = {"Authorization": f"Bearer {use.key or site.service.key}"}
    request = http.build_request(call.method, path, headers=headers, **options)
    request.read()
    yield lambda: http.send(request).raise_for_status()


@contextmanager
def rpc(site: Site, use: Use) -> Iterator[Timed]:
    name, fields = CALLS[use.call].rpc, dict(use.fields)
    if use.call == "enroll":
        fields["images"] = use.images
    elif use.images:
        fields |= {"image": use.images[0], "more_images": use.images[1:] or None}
    request = getattr(matcher_pb2, f"{name}Request")(**{k: v for k, v in fields.items() if v is not None})
    options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(site.service.grpc_address, options) as channel:
        parse = getattr(matcher_pb2, f"{name}Response").FromString
        method = channel.unary_unary(f"/msdgr.v1.Matcher/{name}", None, parse)
        authorization = [("authorization", f"Bearer {use.key or site.service.key}")]
        yield partial(method, request.SerializeToString(), 120, authorization)


@contextmanager
def client(site: Site, use: Use) -> Iterator[Timed]:
    fields, arguments = dict(use.fields), []
    if use.call == "enroll":
        arguments = [fields.pop("subject_id"), *use.images]
    elif use.images:
        arguments = [use.images if len(use.images) > 1 else use.images[0]]
    with Client(str(site.service.rest.base_url), use.key or site.service.key, timeout=120) as own:
        yield partial(getattr(own, use.call), *arguments, **fields)


@contextmanager
def command(site: Site, use: Use) -> Iterator[Timed]:
    fields = {name: value for name, value in use.fields.items() if value is not False}
    words = use.command.format(fields.pop("subject_id") if "{}" in use.command else None).split()
    words += map(str, site.files("arguments", use.images))
    for name, value in fields.items():
        words += [f"--{FLAGS.get(name, name).replace('_', '-')}", *[str(value)] * (value is not True)]

    def run() -> None:
        done = subprocess.run([MSDGR, *words], env=environment_of(site, use.key), capture_output=True)
        if done.returncode > 1:  # The code 1 only means that nobody matched.
            raise RuntimeError(f"msdgr {use.command} failed: {done.stderr.decode()}")

    yield run


@contextmanager
def console(browser: Browser, site: Site, use: Use) -> Iterator[Timed]:
    """Time from a click, or from opening the page, until the call's answer has been drawn."""
    with browser.new_page() as page:
        page.goto(str(site.service.rest.base_url))
        screen, address = Screen(page, use.key or site.service.key), f"#{use.page}?{urlencode(use.params)}"
        screen.open(use.page, **use.params)
        if use.images:
            screen.choose(*use.images)
        path = re.compile(re.escape(_path_and_fields(use)[0]) + r"(\?|$)")
        reload = f"location.hash = '{address}'; dispatchEvent(new HashChangeEvent('hashchange'))"

        def run() -> None:
            with page.expect_response(path) as answer:
                screen.press(use.button) if use.button else page.evaluate(reload)
            answer.value.finished()
            page.evaluate(PAINTED)

        yield run
