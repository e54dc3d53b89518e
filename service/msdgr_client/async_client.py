"""The asyncio client. Each method has the signature, the docstring and the body of `Client`'s."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from msdgr_client.client import Client
from msdgr_client.connection import AsyncConnection
from msdgr_client.events import AsyncEventStream

P = ParamSpec("P")
T = TypeVar("T")


def _as_async(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    """Turn a method of `Client` into one of `AsyncClient`."""

    @functools.wraps(method)
    async def wrapper(self: "AsyncClient", /, *arguments: P.args, **fields: P.kwargs) -> T:
        # The method returns `self._send(...)`, which is a coroutine when `self` is an AsyncClient.
        return await cast(Awaitable[T], method(cast(Client, self), *arguments, **fields))

    wrapper.__qualname__ = f"AsyncClient.{method.__name__}"
    return wrapper


class AsyncClient(AsyncConnection):
    """Calls the msdgr service over REST, with asyncio. Tasks may share one client.

    An image is a file's bytes, or its path. A call that fails raises an `ApiError`.
    If you leave out `gallery`, a key for only one gallery uses that one, and other keys use "default".
    """

    enroll = _as_async(Client.enroll)
    verify = _as_async(Client.verify)
    identify = _as_async(Client.identify)
    detect = _as_async(Client.detect)
    list_subjects = _as_async(Client.list_subjects)
    get_subject = _as_async(Client.get_subject)
    update_subject = _as_async(Client.update_subject)
    delete_subject = _as_async(Client.delete_subject)
    report_person = _as_async(Client.report_person)
    list_groups = _as_async(Client.list_groups)
    list_attention = _as_async(Client.list_attention)
    update_person = _as_async(Client.update_person)
    get_block = _as_async(Client.get_block)
    lift_block = _as_async(Client.lift_block)
    erase_person = _as_async(Client.erase_person)
    check_import = _as_async(Client.check_import)
    import_subject = _as_async(Client.import_subject)
    import_subjects = _as_async(Client.import_subjects)
    list_sync_states = _as_async(Client.list_sync_states)
    remove_leaver = _as_async(Client.remove_leaver)
    record_sync = _as_async(Client.record_sync)
    list_templates = _as_async(Client.list_templates)
    get_template = _as_async(Client.get_template)
    get_image = _as_async(Client.get_image)
    delete_template = _as_async(Client.delete_template)
    list_galleries = _as_async(Client.list_galleries)
    get_gallery = _as_async(Client.get_gallery)
    create_gallery = _as_async(Client.create_gallery)
    update_gallery = _as_async(Client.update_gallery)
    delete_gallery = _as_async(Client.delete_gallery)
    get_own_key = _as_async(Client.get_own_key)
    list_keys = _as_async(Client.list_keys)
    create_key = _as_async(Client.create_key)
    revoke_key = _as_async(Client.revoke_key)
    list_audit = _as_async(Client.list_audit)
    get_decision = _as_async(Client.get_decision)
    get_snapshot = _as_async(Client.get_snapshot)
    enroll_snapshot = _as_async(Client.enroll_snapshot)
    mark_wrong = _as_async(Client.mark_wrong)
    count_decisions = _as_async(Client.count_decisions)
    send_heartbeat = _as_async(Client.send_heartbeat)
    report_door_failure = _as_async(Client.report_door_failure)
    list_cameras = _as_async(Client.list_cameras)
    accept_threshold = _as_async(Client.accept_threshold)
    reset_threshold = _as_async(Client.reset_threshold)
    forget_camera = _as_async(Client.forget_camera)

    def watch_events(
        self, last_event_id: str | int | None = None, *, gallery: str | None = None, camera: str | None = None
    ) -> AsyncEventStream:
        """Like `Client.watch_events`. Do not await it: use it with `async with` and `async for`."""
        filters = {"gallery": gallery, "camera": camera}
        return AsyncEventStream(self._http, last_event_id, filters, self._retries, self._longest_wait)
