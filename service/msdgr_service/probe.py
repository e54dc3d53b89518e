"""A container's health check: exits with 0 if the server that this environment describes is ready."""

import os
import socket
import ssl
from http.client import HTTPConnection, HTTPSConnection


def is_ready(port: int, tls: bool, mutual: bool) -> bool:
    try:
        if mutual:  # Without a client's certificate, an open port is all that can be seen.
            socket.create_connection(("127.0.0.1", port), 10).close()
            return True
        # The certificate is not for this address, and the call carries no secret.
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        connection = (
            HTTPSConnection("127.0.0.1", port, timeout=10, context=unchecked)
            if tls
            else HTTPConnection("127.0.0.1", port, 10)
        )
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except OSError:
        return False


if __name__ == "__main__":
    setting = os.environ.get
    ready = is_ready(
        int(setting("MSDGR_PORT", 8000)),
        bool(setting("MSDGR_TLS_CERT")),
        bool(setting("MSDGR_TLS_CLIENT_CA")),
    )
    raise SystemExit(not ready)
