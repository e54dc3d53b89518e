"""Recognises the frames that a camera sends again after a reconnect. They show somebody who has left."""

from collections import OrderedDict

from msdgr_service.tools.watch.problems import Problem

# So many packets are remembered, which is ten minutes of video.
REMEMBERED = 18_000
# A stream's headers may differ in each connection, so only the end of a packet is compared.
TAIL_BYTES = 4096
# Single packets of a still scene can be the same by chance. This many in a row are reported.
REPORTED_RUN = 10


class Repeats:
    def __init__(self, camera: str) -> None:
        self._connections: OrderedDict[int, int] = OrderedDict()  # which one first had each packet's hash
        self._connection, self._run, self._problem = 0, 0, Problem(camera)

    def start_connection(self) -> None:
        self._connection += 1

    def is_repeat(self, packet: bytes, is_whole_picture: bool) -> bool:
        """Return whether an earlier connection had this packet."""
        key = hash(packet if is_whole_picture else packet[-TAIL_BYTES:])
        is_old = self._connections.setdefault(key, self._connection) < self._connection
        self._connections.move_to_end(key)
        if len(self._connections) > REMEMBERED:
            self._connections.popitem(last=False)
        self._run = self._run + 1 if is_old else 0
        if self._run >= REPORTED_RUN:
            self._problem.report(
                "The camera repeats frames from before it connected again. They are ignored."
            )
        return is_old
