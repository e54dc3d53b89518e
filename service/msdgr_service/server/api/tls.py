"""TLS and mutual TLS. Both ports use the same settings."""

import ssl
from typing import Any

import grpc

from msdgr.errors import SetupError
from msdgr_service.common.settings import Settings


def check(settings: Settings) -> None:
    """Raise `SetupError` if the TLS settings are incomplete, or their files cannot be used."""
    cert, key, clients = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or clients):
        return
    if not (cert and key):
        raise SetupError("TLS needs both --tls-cert and --tls-key.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
        if clients:
            context.load_verify_locations(clients)
    except OSError as error:
        raise SetupError(
            f"The TLS files must be PEM. The key must belong to the certificate and be unencrypted: {error}"
        ) from None


def for_uvicorn(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {"ssl_certfile": settings.tls_cert, "ssl_keyfile": settings.tls_key}
    if settings.tls_client_ca:
        options |= {"ssl_ca_certs": str(settings.tls_client_ca), "ssl_cert_reqs": ssl.CERT_REQUIRED}
    return options | {"ssl_ciphers": "ECDHE+AESGCM:ECDHE+CHACHA20"}


def for_grpc(settings: Settings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    clients = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
    pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
    return grpc.ssl_server_credentials([pair], clients, require_client_auth=bool(clients))
