"""Opens a door by running the operator's program. A name is only ever passed as data."""

import logging
import os
import signal
import subprocess
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import IO

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.results import Result

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
MAX_RUNNING = 32
# Any other variable of ours may be a secret.
PUBLIC_VARIABLES = ("MSDGR_URL", "MSDGR_GALLERY", "MSDGR_SERVER_CA")


class Command:
    def __init__(self, camera: Camera, words: list[str], secrets: Collection[str]) -> None:
        """`secrets` names the environment variables that the cameras' settings use."""
        self._words, self._seconds = words, camera.door_timeout or TIMEOUT_SECONDS
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if name not in secrets and (name in PUBLIC_VARIABLES or not name.startswith("MSDGR_"))
        }
        self._lock, self._running = threading.Lock(), list[subprocess.Popen[bytes]]()

    def open(self, result: Result) -> str | None:
        """Run the program. Return why the door may not have opened, or None if it has.

        A program that takes too long is left running, because it may still have to lock the door.
        """
        about = {
            f"MSDGR_{name.upper()}": getattr(result, name) for name in ("camera", "subject_id", "decision_id")
        }
        try:
            # In its own session, the program does not get our Ctrl+C.
            process = subprocess.Popen(
                self._words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                bufsize=0, env=self._variables | about, start_new_session=True,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            return f"its command did not start ({error})"
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(result.model_dump_json().encode() + b"\n")
        copying = threading.Thread(target=_copy_to_log, args=[result.camera, process.stdout], daemon=True)
        copying.start()
        self._make_room_for(process)
        try:
            code = process.wait(self._seconds)
        except subprocess.TimeoutExpired:
            return f"its command has not ended after {self._seconds:g} seconds"
        copying.join(1)  # The program may have left a child running, which keeps the output open.
        return f"its command ended with the code {code}" if code else None

    def _make_room_for(self, process: subprocess.Popen[bytes]) -> None:
        """Kill the oldest program if too many hang, so that they cannot fill the machine."""
        with self._lock:
            self._running = [each for each in self._running if each.poll() is None] + [process]
            if len(self._running) > MAX_RUNNING:
                with suppress(OSError):
                    os.killpg(self._running.pop(0).pid, signal.SIGKILL)


def _copy_to_log(camera: str, output: IO[bytes]) -> None:
    """Pass a program's output on. If it wrote there itself, a full disk or a closed pipe would end it."""
    with output:
        while text := output.read(4096):
            for line in text.decode(errors="replace").splitlines():
                log.info("%s: The door's command says: %s", camera, line)
