"""A door that streams its camera's frames over gRPC, and opens once for each visit.

MSDGR_API_KEY=KEY python -m examples.door_controller VIDEO_OR_CAMERA_NUMBER [--address HOST:PORT]

This shows how to use the stream. For a real door, use `msdgr watch` (docs/guides/cameras.md).
"""

import argparse
import os
import sys
import threading
import time
from collections.abc import Iterator

import cv2
import grpc

from msdgr_service.grpc import matcher_pb2 as pb  # or generate your own from proto/

# The stream decides on each frame alone, and each is another chance for a stranger. So the error rate
# of a visit is divided by its number of frames.
VISIT_FPIR, VISIT_SECONDS, FRAMES_A_SECOND = 0.001, 4, 5
FRAME_FPIR = VISIT_FPIR / (VISIT_SECONDS * FRAMES_A_SECOND)
RETRIED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.RESOURCE_EXHAUSTED)
# A frame's answer opens nothing if it comes later than this.
MAX_DELAY_SECONDS = 2


class Camera:
    """Gives five frames a second, to one stream after another. A video file plays at its normal speed."""

    def __init__(self, source: str) -> None:
        self.is_live, self.has_ended = source.isdecimal(), False
        self._video = cv2.VideoCapture(int(source) if self.is_live else source)
        if not self._video.isOpened():
            sys.exit(f"{source} cannot be opened.")
        self._start, self._due, self._reading = time.monotonic(), 0.0, threading.Lock()

    def clock(self) -> float:
        return time.monotonic() - self._start

    def requests(self, fields: dict[str, object]) -> Iterator[pb.IdentifyStreamRequest]:
        """Yield a request for each frame. A frame's id is its time in milliseconds."""
        while True:
            with self._reading:  # The thread of a broken stream may still be reading.
                frame = self._video.read()[1]
                now = self.clock() if self.is_live else self._video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if frame is None:
                self.has_ended = True
                return
            if now >= max(self._due, self.clock() - MAX_DELAY_SECONDS):
                self._due = now + 0.999 / FRAMES_A_SECOND
                time.sleep(max(now - self.clock(), 0))
                image = cv2.imencode(".jpg", frame)[1].tobytes()
                yield pb.IdentifyStreamRequest(frame_id=round(1000 * now), image=image, **fields)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--address", default="127.0.0.1:50051")
    parser.add_argument("--gallery", help="not needed if the key is for only one gallery")
    parser.add_argument("--gap", type=float, default=5, help="seconds out of sight that end a visit")
    args = parser.parse_args()
    key = [("authorization", f"Bearer {os.environ.get('MSDGR_API_KEY', '')}")]
    camera, last_seen, was_answered = Camera(args.source), {}, False
    fields = {"gallery": args.gallery, "fpir": FRAME_FPIR, "explain": False}
    while not camera.has_ended:
        with grpc.insecure_channel(args.address) as channel:  # Over a network, use grpc.secure_channel.
            stream = channel.stream_stream(
                "/msdgr.v1.Matcher/IdentifyStream",
                pb.IdentifyStreamRequest.SerializeToString,
                pb.IdentifyStreamResponse.FromString,
            )
            try:
                for reply in stream(camera.requests(fields), metadata=key):
                    result, now, was_answered = reply.result, reply.frame_id / 1000, True
                    # After an error or a dropped frame, match is false.
                    if result.match and camera.clock() - now < MAX_DELAY_SECONDS:
                        if now - last_seen.get(result.subject_id, -args.gap) >= args.gap:
                            print(f"open for {result.subject_id}", flush=True)
                        last_seen[result.subject_id] = now
                    elif reply.error.code == "forbidden" and "fpir" in reply.error.detail:
                        fields["fpir"] = None  # The key's own rate is stricter still, so use that.
                    elif result.reason not in ("", "matched", "no_match"):  # such as "suspended"
                        print(f"stay shut: {result.reason}", flush=True)
                    elif reply.error.code not in ("", "no_face", "low_quality"):
                        print(f"stay shut: {reply.error.detail}", flush=True)
            except grpc.RpcError as error:
                if error.code() not in RETRIED:
                    sys.exit(f"The service refused the stream: {error.details()}")
                print("stay shut: the service does not answer", flush=True)
                next(camera.requests(fields), None)  # This skips the frames that have gone by.
                time.sleep(1)
    if camera.is_live or not was_answered:
        sys.exit("The camera stopped." if camera.is_live else "No frame was decided.")


if __name__ == "__main__":
    main()
