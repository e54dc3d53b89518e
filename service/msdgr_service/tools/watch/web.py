"""What the HTTP calls to cameras and to relays share: passwords, and errors that contain no secret."""

import os
import ssl

import httpx


def without_password(url: httpx.URL) -> httpx.URL:
    """Return the URL to request. Given a password, httpx would send it at once, readable to everybody."""
    return url.copy_with(userinfo=b"")


def login_request(url: httpx.URL, reply: httpx.Response) -> httpx.Request | None:
    """Return the reply's request with the URL's password, if the URL's own host has asked for that."""
    request = reply.request
    if reply.status_code != httpx.codes.UNAUTHORIZED or not url.userinfo or request.url.host != url.host:
        return None
    schemes = {each.partition(" ")[0].lower() for each in reply.headers.get_list("www-authenticate")}
    if "digest" in schemes:
        flow = httpx.DigestAuth(url.username, url.password).auth_flow(request)
        next(flow)
        try:
            return flow.send(reply)
        except (KeyError, ValueError, NotImplementedError, StopIteration):  # an unknown kind of digest
            return None
    if "basic" in schemes:
        return next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
    return None


def cause_of(error: BaseException) -> str:
    """Say why a connection failed. The error's own text is not used, because it may have the URL."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its TLS certificate is refused ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError) and error.reason:
        return f"TLS failed ({error.reason})"
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return "it did not answer in time"
    if isinstance(error, OSError) and error.errno:
        return f"the connection failed ({os.strerror(error.errno) if error.errno > 0 else error.strerror})"
    if earlier := error.__cause__ or error.__context__:
        return cause_of(earlier)
    return f"the connection failed ({type(error).__name__})"
