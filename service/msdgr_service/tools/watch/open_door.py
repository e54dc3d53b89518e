"""Opens a door with a command or an HTTP call. A name is only ever passed as data."""

import logging
import os
import ssl
import subprocess
import threading

import httpx

from msdgr_service.tools.watch.config import Camera
from msdgr_service.tools.watch.results import Result

log = logging.getLogger(__name__)

HTTP_SECONDS = 2
MAX_RUNNING = 8
STDERR = 2


class Door:
    """Each opening starts at once, in its own thread. None is queued or repeated, so none comes late."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._running: list[threading.Thread] = []
        self._tls = ssl.create_default_context(cafile=camera.ca_file) if camera.door_url else None

    @property
    def exists(self) -> bool:
        return bool(self._camera.door_command or self._camera.door_url)

    def open(self, result: Result) -> None:
        self._running = [thread for thread in self._running if thread.is_alive()]
        if len(self._running) >= MAX_RUNNING:
            self._failed(f"{MAX_RUNNING} earlier openings have not ended")
        elif self.exists:
            action = self._run if self._camera.door_command else self._call
            self._running.append(threading.Thread(target=action, args=[result]))
            self._running[-1].start()

    def wait(self) -> None:
        """Wait for the openings to end. A command is never killed, because it may still have to lock."""
        for thread in self._running:
            thread.join()

    def _run(self, result: Result) -> None:
        assert self._camera.door_command
        variables = {name: value for name, value in os.environ.items() if name != "MSDGR_API_KEY"}
        for name in ("camera", "subject_id", "decision_id"):
            variables[f"MSDGR_{name.upper()}"] = getattr(result, name)
        try:
            # Our own output is only for results. In its own session, the command does not get our Ctrl+C.
            done = subprocess.run(
                self._camera.door_command, input=result.model_dump_json().encode() + b"\n",
                stdout=STDERR, env=variables, start_new_session=True,
            )  # fmt: skip
        except (OSError, ValueError) as error:
            self._failed(f"its command did not start ({error})")
        else:
            if done.returncode:
                self._failed(f"its command ended with the code {done.returncode}")

    def _call(self, result: Result) -> None:
        camera = self._camera
        assert camera.door_url
        assert self._tls
        try:
            reply = httpx.request(
                camera.door_method, camera.door_url, headers=camera.door_headers,
                json=None if camera.door_method == "GET" else result.model_dump(mode="json"),
                timeout=HTTP_SECONDS, verify=self._tls, trust_env=False,
            )  # fmt: skip
        except (httpx.HTTPError, ValueError) as error:  # The error's text may have the URL or a header.
            self._failed(f"the call failed with {type(error).__name__}")
        else:
            if not reply.is_success:
                self._failed(f"it answered with the HTTP status {reply.status_code}")

    def _failed(self, cause: str) -> None:
        log.error("%s: The door may not have opened, because %s.", self._camera.label, cause)
