"""Starts the log, and can format it as JSON, with one object on each line."""

import json
import logging
import sys
from datetime import UTC, datetime

from msdgr_service.common import trace


def start_logging() -> None:
    """Log as text to the standard error. Other libraries log only their warnings and errors."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for name in ("msdgr", "msdgr_service"):
        logging.getLogger(name).setLevel(logging.INFO)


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
