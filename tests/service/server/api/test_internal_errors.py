"""A programming error is logged and answered as `internal`, which clients do not retry."""

import asyncio
import logging
from contextlib import closing
from types import SimpleNamespace

import grpc
import httpx
import pytest

from msdgr_service.server.api.gateway import Gateway
from msdgr_service.server.api.grpc.server import serving_grpc
from msdgr_service.server.api.rest.app import create_app
from msdgr_service.server.decisions import verify
from tests.service.clients import Grpc, refused
from tests.support import face

IMAGES = {"image": face(1), "reference_image": face(1)}


async def over_rest(gateway):
    transport = httpx.ASGITransport(create_app(gateway))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
        reply = await client.post("/verify", files=IMAGES, headers={"Authorization": "Bearer k"})
    assert (reply.status_code, "Retry-After" in reply.headers) == (500, False)
    return reply.json()["code"], reply.json()["detail"]


async def over_grpc(gateway):
    def call(port):
        return refused(Grpc(SimpleNamespace(grpc_address=f"127.0.0.1:{port}"), "door", "k").verify, **IMAGES)

    async with serving_grpc(gateway, "127.0.0.1:0") as port:
        error = await asyncio.to_thread(call, port)
    assert error.status == grpc.StatusCode.INTERNAL
    return error.code, error.detail


@pytest.mark.parametrize("ask", [over_rest, over_grpc])
def test_a_bug_is_logged_with_its_traceback_and_hidden_from_the_caller(
    new_services, monkeypatch, caplog, ask
):
    def broken(*arguments):
        raise KeyError("a mistake in the policy")

    monkeypatch.setattr(verify, "decide", broken)
    with closing(Gateway(new_services(api_key="k"))) as gateway:
        code, detail = asyncio.run(ask(gateway))
    assert (code, "mistake" in detail) == ("internal", False)
    (record,) = (each for each in caplog.records if each.levelno >= logging.ERROR)
    assert record.exc_info[0] is KeyError
