"""Starts the log, and can format it as JSON, with one object on each line."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from queue import Queue

from msdgr_service.common import trace

MOST_WAITING_LINES = 10_000


def start_logging() -> None:
    """Log as text to the standard error. Other libraries log only their warnings and errors."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for name in ("msdgr", "msdgr_service"):
        logging.getLogger(name).setLevel(logging.INFO)


@contextmanager
def logging_in_background() -> Iterator[None]:
    """Write the log in its own thread, so that a blocked output stops no other. Excess lines are dropped."""
    waiting = Queue[logging.LogRecord]()
    handlers, queueing = logging.root.handlers, QueueHandler(waiting)
    queueing.addFilter(lambda _: waiting.qsize() < MOST_WAITING_LINES)
    (writer := QueueListener(waiting, *handlers)).start()
    logging.root.handlers = [queueing]
    try:
        yield
    finally:
        logging.root.handlers = handlers
        writer.stop()


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if call := trace.current.get():
            line["request_id"] = call.request_id
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def choose_format(log_format: str) -> None:
    """Switch the log to JSON if the format is `json`, or if it is `auto` and the log is not a terminal."""
    if log_format == "json" or (log_format == "auto" and not sys.stderr.isatty()):
        logging.root.handlers[0].setFormatter(JsonFormatter())
