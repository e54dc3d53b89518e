"""Time `msdgr import --sync` on a night when nothing has changed: python -m benchmarks.nightly_sync

The gallery is written straight into SQLite, as a first sync would leave it. Every person has a photo file of
their own, of random bytes, because such a night only hashes the files. They were just written, so they are
read from the system's cache. The key has the default rate limit.
"""

import csv
import hashlib
import json
import os
import resource
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import typer

from benchmarks.speed.galleries import Writer
from examples.local_service import MSDGR, environment, local_service
from examples.orl import encoded, orl
from msdgr import Pack


def _write_site(folder: Path, people: int, photo_kb: int) -> None:
    pack, noise = Pack("face"), os.urandom(1000 * photo_kb)
    template = pack.extract(encoded(orl(5, 1))).template
    stored, vector = template.to_bytes(), template.embedding.astype("<f2").tobytes()
    (folder / "photos").mkdir()
    with closing(Writer(folder / "data", pack)) as writer, (folder / "staff.csv").open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["subject_id", "image", "groups", "valid_until", "suspended", "name", "department"])
        for number in range(people):
            path, photo = f"photos/{number}.jpg", b"%d" % number + noise
            (folder / path).write_bytes(photo)
            digest, groups = hashlib.sha256(photo).hexdigest(), ["staff", f"ward {number % 40}"]
            end = date.fromordinal(date(2090, 1, 1).toordinal() + number % 2000)
            metadata = {"name": f"Person {number}", "department": f"Department {number % 90}"}
            rows.writerow([number, path, ";".join(groups), f"{end:%d.%m.%Y}", "no", *metadata.values()])
            writer.add(
                stored, vector, digest, groups=groups, valid_until=end, metadata=metadata,
                managed_by="default", imported_images=[digest],
            )  # fmt: skip


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(people: int = 20_000, photo_kb: int = 50) -> None:
    with tempfile.TemporaryDirectory() as name:
        _write_site(folder := Path(name), people, photo_kb)
        with local_service(folder) as service:
            terms = {"name": "nightly sync", "scopes": ["read", "enroll", "edit", "delete"]}
            issued = service.rest.post("/keys", json=terms).raise_for_status().json()
            env = environment(MSDGR_URL=str(service.rest.base_url), MSDGR_API_KEY=issued["key"])
            command = [str(MSDGR), "import", "staff.csv", "--sync", "--date-order", "dmy", "--json"]
            command += ["--keep-column", "department"]
            start, cpu = time.perf_counter(), _children_cpu()
            done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=True)
            seconds, cpu = time.perf_counter() - start, _children_cpu() - cpu
            entries = service.rest.get("/audit", params={"key_id": issued["key_id"]}).json()["entries"]
            calls = service.log.read_text().count(f'"key_id": "{issued["key_id"]}"')
    print(
        f"{json.loads(done.stdout)['unchanged']:,} of {people:,} people unchanged, "
        f"with photos of {photo_kb} kB: "
        f"{seconds:.1f} s, {cpu:.1f} s of the command's CPU, {calls} calls, {len(entries)} audit entry."
    )


if __name__ == "__main__":
    typer.run(main)
