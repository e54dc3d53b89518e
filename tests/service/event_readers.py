"""Reads events over REST, over gRPC and in this process, without the Python client."""

import json
from contextlib import contextmanager
from itertools import islice

import grpc

from msdgr_service.domain.keys import local_actor
from msdgr_service.grpc import matcher_pb2 as pb
from msdgr_service.schemas.requests import EventsRequest
from msdgr_service.server.audit.events import first_cursor, newest_position, next_page
from tests.service.clients import Grpc, Refused, plain, refusal_in


def opened_events(client, **fields):
    """Open a stream of the client's gallery. The block gets an iterator of its events."""
    fields = {
        name: value for name, value in {"gallery": client.gallery, **fields}.items() if value is not None
    }
    return (_over_grpc if isinstance(client, Grpc) else _over_rest)(client, fields)


def read_events(client, count, last_event_id="0", **fields):
    with opened_events(client, last_event_id=last_event_id, **fields) as events:
        return list(islice(events, count))


@contextmanager
def _over_rest(client, fields):
    headers = {"Authorization": client.authorization}
    if "last_event_id" in fields:
        headers["Last-Event-ID"] = fields.pop("last_event_id")
    with client.service.rest.stream("GET", "/events", headers=headers, params=fields) as reply:
        if reply.is_error:
            problem = json.loads(reply.read())
            raise Refused(reply.status_code, problem["code"], problem["detail"])
        assert reply.headers["content-type"].startswith("text/event-stream")
        yield _parsed(reply.iter_lines())


def _parsed(lines):
    event_id, quiet = None, 0
    for line in lines:
        name, _, value = line.partition(": ")
        quiet = quiet + 1 if value == "keep-alive" else quiet
        assert quiet < 12, "the events never came"
        if name == "id":
            event_id = value
        elif name == "data":
            event = json.loads(value)
            assert event["event_id"] == event_id
            yield event


@contextmanager
def _over_grpc(client, fields):
    with client.channel() as channel:
        method = channel.unary_stream(
            "/msdgr.v1.Matcher/WatchEvents",
            pb.WatchEventsRequest.SerializeToString,
            pb.WatchEventsResponse.FromString,
        )
        call = method(pb.WatchEventsRequest(**fields), 120, [("authorization", client.authorization)])
        call.initial_metadata()
        try:
            yield map(plain, call)
        except grpc.RpcError as error:
            raise refusal_in(error) from None
        finally:
            call.cancel()


def cursor_at(services, last_event_id, **fields):
    return first_cursor(
        services.store, local_actor("test"), EventsRequest(last_event_id=last_event_id, **fields)
    )


def events_after(services, last_event_id="0", **fields):
    """Return all events that a reader would get at once."""
    found, cursor = [], cursor_at(services, last_event_id, **fields)
    while cursor.position < newest_position(services.store):
        page, cursor = next_page(services.store, cursor)
        found += page
    return found
