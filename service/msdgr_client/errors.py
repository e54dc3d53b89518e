"""A refusal, by what the caller can do about it."""

import httpx


class ApiError(Exception):
    """`code` is the service's stable one, and `detail` names the cause and the fix."""

    def __init__(
        self, code: str, detail: str, retry_after: float | None = None, request_id: str | None = None
    ) -> None:
        super().__init__(code, detail)
        self.code, self.detail, self.retry_after, self.request_id = code, detail, retry_after, request_id

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class BadInput(ApiError):
    """Send another image, or mend a field."""


class Denied(ApiError):
    """The key is unknown, or may not do this."""


class NotFound(ApiError):
    """There is no such gallery, subject or template."""


class Conflict(ApiError):
    """It clashes with what is enrolled."""


class Throttled(ApiError):
    """A rate limit or a lockout. `retry_after` says how long it lasts."""


class Unavailable(ApiError):
    """The service did not answer, or could not."""


KINDS = {401: Denied, 403: Denied, 404: NotFound, 409: Conflict, 413: BadInput, 422: BadInput, 429: Throttled}


def error_in(reply: httpx.Response) -> ApiError:
    if reply.headers.get("content-type") != "application/problem+json":
        return Unavailable(
            "unavailable", f"The answer, of status {reply.status_code}, is not msdgr's. Check the URL."
        )
    problem, wait = reply.json(), reply.headers.get("retry-after", "")
    return KINDS.get(reply.status_code, Unavailable)(
        problem["code"],
        problem["detail"],
        float(wait) if wait.isdecimal() else None,
        reply.headers.get("x-request-id"),
    )
