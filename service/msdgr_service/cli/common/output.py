"""A reader such as `head` may close the standard output early. That is no error.

The command goes on without its output, so it leaves no work half done, and its exit code stays true.
"""

import io
import sys
from threading import Event
from typing import Any

pipe_closed = Event()


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            pipe_closed.set()
            return len(data)


def tolerate_closed_pipe() -> None:
    if isinstance(old := sys.stdout, io.TextIOWrapper):
        file = io.BufferedWriter(_Output(old.fileno(), "w", closefd=False))
        by_line = bool(old.line_buffering or old.write_through)
        sys.stdout = io.TextIOWrapper(file, old.encoding, old.errors, line_buffering=by_line)
