"""The times in docs/performance.md: calls over HTTP on loopback, one at a time and from 16 clients.

    python -m benchmarks.latency LFW MMU1

Each set is laid out as <identity>/<file>.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from examples.local_service import Service, local_service
from examples.orl import encoded
from msdgr.evaluation.folders import images_in

GALLERY, CALLS, CLIENTS = 1000, 200, 16


def in_a_frame(photo: Path) -> bytes:
    frame = Image.fromarray(skimage.data.rocket()).resize((1920, 1080))
    with Image.open(photo) as image:
        frame.paste(image.resize((500, 500)), (700, 300))
    return encoded(frame, "JPEG", quality=85)


def stage_seconds(service: Service) -> dict[str, float]:
    return {
        sample.labels["stage"]: sample.value
        for family in text_string_to_metric_families(service.rest.get("/metrics").text)
        for sample in family.samples
        if sample.name == "msdgr_stage_seconds_sum" and sample.labels["call"] == "identify"
    }


def measure(service: Service, name: str, probes: list[bytes], clients: int = 1, **fields: object) -> None:
    def timed(image: bytes) -> float:
        start = time.perf_counter()
        service.rest.post(
            "/identify", data={"explain": False, **fields}, files={"image": image}
        ).raise_for_status()
        return 1000 * (time.perf_counter() - start)

    timed(probes[0])
    before, start = stage_seconds(service), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        median, slowest = np.percentile(list(pool.map(timed, probes)), [50, 99])
    rate = len(probes) / (time.perf_counter() - start)
    spent = {stage: total - before.get(stage, 0) for stage, total in stage_seconds(service).items()}
    stages = ", ".join(f"{stage} {1000 * seconds / len(probes):.1f}" for stage, seconds in spent.items())
    print(f"{name}: median {median:.0f} ms, p99 {slowest:.0f} ms, {rate:.0f} a second; mean ms: {stages}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("lfw", "mmu1"):
        parser.add_argument(argument, type=Path)
    args = parser.parse_args()
    people = [album for album in map(images_in, sorted(args.lfw.glob("*/"))) if len(album) > 1][:GALLERY]
    eyes = list(map(images_in, sorted(args.mmu1.glob("*/"))))
    with tempfile.TemporaryDirectory() as folder, local_service(Path(folder)) as service:
        for modality, albums in (("face", people), ("iris", eyes)):
            for album in albums:
                fields = {
                    "subject_id": album[0].parent.name,
                    "modality": modality,
                    "face": "center",
                    "force": True,
                }
                service.rest.post("/enroll", data=fields, files={"image": album[0].read_bytes()})
        print(service.rest.get("/galleries/default").json()["modalities"])
        photos = [album[1] for album in people[:CALLS]]
        small = list(map(Path.read_bytes, photos))
        measure(service, "250-pixel photos", small)
        measure(service, "with explanations", small, explain=True)
        measure(service, "1080p frames", list(map(in_a_frame, photos)))
        measure(service, f"{CLIENTS} clients", small * 3, CLIENTS)
        measure(
            service, "irises", [path.read_bytes() for album in eyes for path in album[1:3]], modality="iris"
        )
        memory = re.findall(
            r"^process_resident_memory_bytes (\S+)", service.rest.get("/metrics").text, re.MULTILINE
        )
        print(f"resident: {float(memory[0]) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
