"""Takes the server's ports, and says what to do if one of them is in use."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msdgr.errors import SetupError
from msdgr_service.common.settings import Settings

log = logging.getLogger(__name__)


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def bind_rest(listener: socket.socket, settings: Settings) -> None:
    """Take the REST port, but do not listen yet. A health check may take an open port for a ready server."""
    with _explaining_rest_errors(settings):
        # Connections inherit this option. Without it, each reply is delayed by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if settings.processes > 1:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        _bind(listener, settings.host, settings.port)


def open_rest(listener: socket.socket, settings: Settings, grpc_port: int) -> None:
    """Listen on the REST port, and log where the server can now be reached."""
    with _explaining_rest_errors(settings):
        listener.listen(socket.SOMAXCONN)
    scheme, rest = (
        "https" if settings.tls_cert else "http",
        address_of(settings.host, listener.getsockname()[1]),
    )
    log.info("REST on %s://%s, gRPC on %s", scheme, rest, address_of(settings.host, grpc_port))


@contextmanager
def reserved(settings: Settings) -> Iterator[Settings]:
    """Hold both ports for this server's processes to share, and yield the settings with their numbers.

    The processes could otherwise share them with another server. This works only on Linux.
    """
    with ExitStack() as stack:

        def reserve(port: int) -> int:
            holder = stack.enter_context(socket.socket(family_of(settings.host)))
            _bind(holder, settings.host, port)
            host, port = holder.getsockname()[:2]
            # That fails only if another server listens already. One that is still loading has this name,
            # which is not a file, and which Linux frees when its owner ends.
            stack.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0msdgr-{host}-{port}")
            return int(port)

        with _explaining_rest_errors(settings):
            rest_port = reserve(settings.port)
        try:
            grpc_port = reserve(settings.grpc_port)
        except OSError:
            raise grpc_port_error(address_of(settings.host, settings.grpc_port)) from None
        yield settings.model_copy(update={"port": rest_port, "grpc_port": grpc_port})


def grpc_port_error(address: str) -> SetupError:
    return SetupError(f"gRPC cannot listen on {address}. Stop what uses it, or choose another --grpc-port.")


def _bind(listener: socket.socket, host: str, port: int) -> None:
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if listener.family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    listener.bind((host, port))


@contextmanager
def _explaining_rest_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"REST cannot listen on {settings.host}:{settings.port}: {error.strerror}. Choose another --port."
        ) from None
