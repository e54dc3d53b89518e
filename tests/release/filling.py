"""Stores one of everything that a user can store in a release's server. `record.py` uses it."""

import json
import subprocess
import time
from datetime import UTC, datetime
from itertools import islice

from examples.local_service import MSDGR, environment
from msdgr_client import Client
from tests.release.stored import ADMIN_KEY, send, write_staff_list

ZOE = "Отдел 7/Zoë"
STAFF, LEAVER = (2,), 4


def sync(rest, folder, people):
    """Make the gallery `staff` equal to a list of ORL's people, and return the command's summary."""
    command = [MSDGR, "import", write_staff_list(folder, people), "--sync", "--list", "payroll", "--json"]
    command += ["--gallery", "staff", "--no-keep-images", "--max-missing", "100", "--url", str(rest.base_url)]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment(MSDGR_API_KEY=ADMIN_KEY)))


def events(rest, count):
    """Return the oldest events."""
    with Client(str(rest.base_url), ADMIN_KEY) as client, client.watch_events(0) as stream:
        return [each.model_dump(mode="json") for each in islice(stream, count)]


def _modality_of(name):
    return "iris" if name.startswith("eye") else "face"


def match(gallery, name, subject_id=None, key=ADMIN_KEY, **fields):
    form = {"gallery": gallery, "modality": _modality_of(name), "explain": False, **fields}
    path, form = ("/verify", form | {"subject_id": subject_id}) if subject_id else ("/identify", form)
    return {"path": path, "form": form, "images": {"image": name}, "key": key}


def fill(rest, folder):
    """Fill the database. Return its events, and the requests that read it back."""

    def call(method, path, **request):
        answer = send(rest, {"method": method, "path": path, **request})
        assert answer["status"] < 300, answer
        return answer["body"]

    def enroll(gallery, subject_id, name, **fields):
        form = {"gallery": gallery, "subject_id": subject_id, "modality": _modality_of(name), **fields}
        return call("POST", "/enroll", form=form, images={"image": name})["templates"][0]["template_id"]

    def decide(*arguments, **fields):
        return send(rest, match(*arguments, **fields))["body"]["decision_id"]

    office = {"gallery": "office", "fmr": 0.0002, "fpir": 0.002, "snapshot_hours": 48}
    call("POST", "/galleries", json=office)
    own = {"gallery": "own-pack", "face_pack": "added", "keep_images": True, "liveness": "observe"}
    call("POST", "/galleries", json=own)
    metadata = json.dumps({"badge": "007", "floors": [1, 2.5], "note": {"名": None}})
    dates = {"valid_from": "2020-01-02", "valid_until": "2999-01-02T16:00:00+01:00", "erase_on": "2999-03-04"}
    enroll("office", ZOE, "face 5 1", metadata=metadata, groups=["lab", "Склад 2"], **dates)
    enroll("office", ZOE, "eye 0 0")
    enroll("office", "two photos", "face 8 1", groups=["wards"])
    enroll("office", "two photos", "face 8 2")
    enroll("office", "suspended", "face 10 1", groups=["lab"])
    call("PATCH", "/people/suspended", json={"suspended": True})
    enroll("office", "not yet", "face 7 1", valid_from="2999-01-01")
    enroll("office", "erased", "face 39 1")
    kept = enroll("own-pack", ZOE, "face 5 1")
    sync(rest, folder, [*STAFF, LEAVER])
    sync(rest, folder, STAFF)

    terms = {"scopes": ["match"], "galleries": ["office"], "fpir": 0.0005, "rate_limit": 600}
    door, strict, revoked = (
        call("POST", "/keys", json=terms | more)
        for more in (
            {"name": "lab door", "groups": ["lab"], "expires_at": "2999-01-01T00:00:00Z"},
            {"name": "night door", "liveness": "require"},
            {"name": "lost"},
        )
    )
    call("DELETE", f"/keys/{revoked['key_id']}")
    call("POST", "/heartbeat", json={"gallery": "office", "camera": "lab"}, key=door["key"])
    decisions = [
        decide("office", "face 5 2", key=door["key"], camera="lab"),
        decide("office", "face 1 1", camera="lobby"),
        decide("office", "face 39 2", "erased"),
        decide("office", "face 10 2"),
        decide("office", "face 1 2", key=door["key"], look=1),
        decide("office", "face 5 2", key=strict["key"]),
    ]
    for subject_id in ("erased", "unblocked"):
        call("DELETE", f"/people/{subject_id}")
    call("DELETE", "/blocks/unblocked")
    time.sleep(6)  # The server saves the cameras every five seconds.

    both = match("office", "face 5 2", ZOE)
    both["images"]["iris_image"] = "eye 0 1"
    paths = [
        "/galleries", "/galleries/office/subjects", "/galleries/office/subjects/erased",
        "/galleries/office/groups", "/galleries/own-pack/templates",
        f"/galleries/own-pack/templates/{kept}/image", "/galleries/staff/subjects",
        "/galleries/staff/import/subjects", "/blocks/erased", "/blocks/unblocked", "/keys", "/cameras",
        f"/decisions/{decisions[0]}", *(f"/decisions/{each}/snapshot" for each in decisions[:3]),
    ]  # fmt: skip
    until = {"until": datetime.now(UTC).isoformat()}
    return {
        "events": events(rest, len(decisions) - 1),  # A refused look is no event.
        "reads": [
            *({"path": path} for path in paths),
            {"path": "/galleries/office/subjects", "query": {"q": "zoe", "group": "lab"}},
            {"path": "/audit", "query": until},
            {"path": "/audit", "query": until | {"subject_id": ZOE}},
            {"path": "/audit", "query": until | {"camera": "lobby", "reason": "no_match"}},
            *({"path": "/key", "key": each["key"]} for each in (door, strict, revoked)),
        ],
        "decisions": [
            match("office", "face 5 2", ZOE),
            match("office", "face 39 1", ZOE),
            match("office", "face 8 3", "two photos"),
            match("office", "face 10 2", "suspended"),
            match("office", "face 7 2", "not yet"),
            match("office", "face 39 2", "erased"),
            match("office", "eye 0 1", ZOE),
            match("office", "eye 1 0", ZOE),
            both,
            match("office", "face 5 2"),
            match("office", "masked 5 2", key=door["key"]),
            match("office", "face 39 2", key=door["key"]),
            match("office", "face 8 3", "two photos", key=door["key"]),
            match("office", "face 5 2", key=strict["key"]),
            match("own-pack", "face 5 2", ZOE),
            match("own-pack", "face 39 2"),
            match("staff", f"face {STAFF[0]} 2"),
            match("staff", f"face {LEAVER} 2"),
            match("staff", "face 5 2", key=door["key"]),
        ],
    }
