"""A reader such as `head` may close the output early. That is no error.

The command goes on without its output, so it leaves no work half done, and its exit code stays true.
"""

import io
import sys
from threading import Event
from typing import Any

STDOUT = 1
pipe_closed = Event()  # whether the standard output's reader has gone


class _Output(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            if self.fileno() == STDOUT:
                pipe_closed.set()
            return len(data)


def tolerate_closed_pipe() -> None:
    for name in ("stdout", "stderr"):
        if isinstance(old := getattr(sys, name), io.TextIOWrapper):
            file = io.BufferedWriter(_Output(old.fileno(), "w", closefd=False))
            by_line = bool(old.line_buffering or old.write_through)
            setattr(sys, name, io.TextIOWrapper(file, old.encoding, old.errors, line_buffering=by_line))
