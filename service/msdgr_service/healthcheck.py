"""A container's health check. It exits with 0 if the local server is ready, and with 1 if not.

It reads the server's host, port and TLS settings from the MSDGR_* variables. With mutual TLS,
MSDGR_HEALTHCHECK_CERT may name a PEM file with a client certificate and its key.
"""

import os
import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection

LOOPBACK = "127.0.0.1"
# Where to reach a server that listens on all addresses. One that listens on IPv6 takes no IPv4.
FOR_ALL_ADDRESSES = {"0.0.0.0": LOOPBACK, "::": "::1"}


def is_ready(
    port: int, tls: bool, mutual: bool, client_cert: str | None = None, host: str = LOOPBACK
) -> bool:
    host = FOR_ALL_ADDRESSES.get(host, host)
    # The server's certificate is not checked: it is not issued for this address, and no secret is sent.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if client_cert:
        context.load_cert_chain(client_cert)
    connection = (
        HTTPSConnection(host, port, timeout=10, context=context) if tls else HTTPConnection(host, port, 10)
    )
    try:
        with closing(connection):
            if mutual and not client_cert:
                # No request can be made. The handshake shows that the server takes calls.
                connection.connect()
                return True
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except OSError:
        return False


def main() -> None:
    setting = os.environ.get
    ready = is_ready(
        int(setting("MSDGR_PORT", 8000)),
        bool(setting("MSDGR_TLS_CERT")),
        bool(setting("MSDGR_TLS_CLIENT_CA")),
        setting("MSDGR_HEALTHCHECK_CERT"),
        setting("MSDGR_HOST") or LOOPBACK,
    )
    raise SystemExit(not ready)


if __name__ == "__main__":
    main()
