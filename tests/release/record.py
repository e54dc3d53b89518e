"""Record what the last release stores and documents, by running its code. It needs PostgreSQL, with pg_dump.

    git worktree add /tmp/released 2686278
    PYTHONPATH=/tmp/released/model:/tmp/released/service python -m tests.release.record

For a new release, add it to `VERSIONS`, and add what it can store to `filling.py`. Only the last release
keeps a record of its interfaces. If a test of a release fails, fix the code and keep the recorded files.
"""

import inspect
import json
import lzma
import re
import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import psycopg

import msdgr
import msdgr_client
from examples.local_service import MSDGR, environment, local_service
from examples.orl import orl
from msdgr import Pack
from msdgr.matching.calibration import CONDITIONS
from msdgr.packs.manifest import EMBEDDED, Manifest, seal
from tests.release import interfaces
from tests.release.filling import fill
from tests.release.stored import (
    ADMIN_KEY,
    LAST,
    MASTER_KEY,
    PASSPHRASE,
    WITHOUT_FACE_3,
    face_3_weights,
    files_by_hash,
    image,
    read_json,
    send,
)
from tests.service.servers import running_postgres

CHECKOUT = Path(msdgr.__file__).parents[2]
# The first image of each list is the reference. All of them are used as probes.
FACES = ["face 5 1", "face 5 2", "masked 5 2", "face 39 1", "face 8 1"]
EYES = ["eye 0 0", "eye 0 1", "eye 1 0"]
# A snapshot is kept for 90 days at most. These are moved a century ahead, so that the tests keep working.
KEEP_SNAPSHOTS = f"UPDATE snapshots SET time = time + {36500 * 86400 * 10**6}"


def write_json(path, value):
    data = (json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n").encode()
    path.write_bytes(lzma.compress(data) if path.suffix == ".xz" else data)


def run(*arguments, **variables):
    subprocess.run([MSDGR, *arguments], env=environment(**variables), check=True)


def record_interfaces():
    """Store the proto, the commands, and those variables and Python names that the manual shows."""
    shutil.copy(CHECKOUT / "proto/msdgr/v1/matcher.proto", LAST)
    manual = set(re.findall(r"\w+", "".join(page.read_text() for page in CHECKOUT.glob("docs/**/*.md"))))
    commands = interfaces.commands()
    for name, command in commands.items():
        for flag in command["flags"].values():
            if name != "msdgr serve" and flag["variable"] not in {"MSDGR_DATA_DIR", *manual}:
                flag["variable"] = None
    write_json(LAST / "commands.json.xz", commands)
    page = set(re.findall(r"`(\w+)[`(]", (CHECKOUT / "docs/clients.md").read_text()))
    calls = [name for name, _ in inspect.getmembers(msdgr_client.Client) if name in {"__init__", *page}]
    methods = [f"{client}.{call}" for client in ("Client", "AsyncClient") for call in calls]
    python = {
        "classes": interfaces.classes(
            [name for name in msdgr.__all__ + msdgr_client.__all__ if name in page]
        ),
        "functions": {name: interfaces.parameters(interfaces.public(name)) for name in methods},
    }
    write_json(LAST / "python.json.xz", python)


def write_small_model(path):
    """Write a face model that is one linear layer with random weights, over 7×7 mean colours."""
    model = onnx.parser.parse_model("""
        <ir_version: 7, opset_import: ["" : 13]>
        model (float[1, 3, 112, 112] input) => (float[1, 16] feature) {
            map = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(input)
            flat = Flatten(map)
            feature = MatMul(flat, head)
        }""")
    head = np.random.default_rng(0).normal(0, 0.1, (147, 16)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(head, "head"))
    onnx.save(model, path)
    return path


def record_users_packs(work, out):
    """Make two copies of face-3 with a site's calibration, and a pack around another model."""
    # `kinds` is optional, and is nearly all of a calibration's size. An export is not compressed.
    small = shutil.copytree(EMBEDDED / "face-3", work / "small")
    scoring = read_json(small / "scoring.json")
    calibration = scoring["calibration"]
    del calibration["kinds"], calibration["level"][CONDITIONS:], calibration["log_spread"][CONDITIONS:]
    write_json(small / "scoring.json", scoring)
    seal(Manifest.read(small), small, ["scoring.json"])
    for person in range(11, 27):
        (work / f"faces/{person}").mkdir(parents=True)
        for photo in range(1, 5):
            orl(person, photo).save(work / f"faces/{person}/{photo}.png")
    packs = {name: out / "packs" / name for name in ("site-face-3", "small-face-3", "added")}
    for name, source in (("site-face-3", "face-3"), ("small-face-3", small)):
        run("calibrate", work / "faces", "--pack", source, "--out", packs[name], "--cache", work / "cache")
    model, options = write_small_model(work / "small.onnx"), ["--pixels", "rgb", "--pack-id", "added"]
    run("packs", "add", model, "--calibrate-on", work / "faces", "--out", packs["added"], *options)
    return packs


def record_templates(packs, out):
    """Store each pack's template of one image, and the scores of several probes against it."""
    (out / "templates").mkdir()
    scores = {}
    for name in ("face-3", "iris-1", "site-face-3", "added"):
        pack, probes = Pack(packs.get(name, name)), EYES if "iris" in name else FACES
        template = pack.extract(image(probes[0])).template
        (out / f"templates/{name}.safetensors").write_bytes(template.to_bytes())
        found = {probe: pack.compare(pack.extract(image(probe)), [template]) for probe in probes}
        scores[name] = {
            probe: {key: float(getattr(each, key)[0]) for key in ("score", "global_score")}
            for probe, each in found.items()
        }
    write_json(out / "scores.json", scores)


def record_database(answers, folder, packs, **variables):
    """Fill a new database, and store what the release answers from it."""
    folder.mkdir()
    settings = {"MSDGR_API_KEY": ADMIN_KEY, "MSDGR_EXTRA_PACK": str(packs["added"]), **variables}
    with local_service(folder, **settings) as service:
        recorded = fill(service.rest, folder)
        for kind in ("reads", "decisions"):
            recorded[kind] = [
                {"request": each, "answer": send(service.rest, each)} for each in recorded[kind]
            ]
        write_json(answers, recorded)
        write_json(LAST / "openapi.json.xz", service.rest.get("/openapi.json").json())


def record_sqlite(work, packs, out):
    """The export has the site's small calibration of face-3. The database then gets the other one."""
    small = str(packs["small-face-3"])
    record_database(out / "sqlite-answers.json", work / "sqlite", packs, MSDGR_FACE_PACK=small)
    data = work / "sqlite/data"
    with closing(sqlite3.connect(data / "msdgr.db")) as connection, connection:
        connection.execute(KEEP_SNAPSHOTS)
    for name, flags in (("export.msdgr", []), ("erasures.msdgr", ["--erasures-only"])):
        run("export", LAST / name, *flags, "--data-dir", data, MSDGR_EXPORT_PASSPHRASE=PASSPHRASE)
    run("publish", packs["site-face-3"], "--data-dir", data)
    data.rename(out / "data")


def record_postgresql(work, packs, out):
    """This database keeps the calibration that face-3 came with."""
    with running_postgres() as server:
        url = server.new_database()
        variables = {"MSDGR_DATABASE_URL": url, "MSDGR_MASTER_KEY": MASTER_KEY}
        record_database(out / "postgresql-answers.json", work / "pg", packs, **variables)
        with psycopg.connect(url) as connection:
            connection.execute(KEEP_SNAPSHOTS)
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url])
    # Lines that start with a backslash are commands of psql, and the tests send plain SQL.
    (out / "postgresql.sql").write_bytes(re.sub(rb"(?m)^\\.*\n", b"", dump))


def remove_what_is_embedded(pack):
    """Remove the files and the weights that `stored.unpack` puts back, and the licences and cards."""
    files = read_json(pack / "manifest.json")["files"]
    for path in list(pack.iterdir()):
        if files.get(path.name) in files_by_hash() or path.name not in {"manifest.json", *files}:
            path.unlink()
    if (pack / "network.onnx").exists():
        network, weights = onnx.load(pack / "network.onnx"), face_3_weights()
        for each in network.graph.initializer:
            if weights.get(each.name) == each.raw_data:
                each.ClearField("raw_data")
        onnx.save(network, pack / WITHOUT_FACE_3)
        (pack / "network.onnx").unlink()


def main():
    head = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True)
    if not head.startswith(LAST.name):
        raise SystemExit(f"msdgr was imported from {CHECKOUT}, which is not at {LAST.name}. Set PYTHONPATH.")
    shutil.rmtree(LAST, ignore_errors=True)
    LAST.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        work, out = Path(folder), Path(folder, "out")
        record_interfaces()
        packs = record_users_packs(work, out)
        record_templates(packs, out)
        record_sqlite(work, packs, out)
        record_postgresql(work, packs, out)
        for pack in packs.values():
            remove_what_is_embedded(pack)
        # In one archive, the large part that all calibrations of face-3 share takes its space only once.
        with tarfile.open(LAST / "stored.tar.xz", "w:xz") as tar:
            for path in sorted(out.iterdir()):
                tar.add(path, path.name)


if __name__ == "__main__":
    main()
