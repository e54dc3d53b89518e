import base64
import json

import pytest

from msdgr.packs.pack import NEWEST
from tests.service.clients import refused
from tests.support import face

TEXT = base64.b64encode(face(1, 3)).decode()


def test_multipart_takes_several_files_and_json_metadata(rest):
    fields = {"subject_id": "Zoë", "gallery": rest.gallery, "metadata": json.dumps({"badge": 7})}
    files = [("image", face(1)), ("image", face(9))]
    assert refused(rest.send, "POST", "/enroll", data=fields, files=files).code == "subject_mismatch"
    rest.send("POST", "/enroll", data=fields | {"allow": "duplicate, subject_mismatch"}, files=files)
    subject = rest.subject("Zoë")
    assert (subject["metadata"], len(subject["templates"])) == ({"badge": 7}, 2)
    fields = {"gallery": rest.gallery, "explain": "false", "fpir": "1e-3", "top_k": "1"}
    answer = rest.send("POST", "/identify", data=fields, files={"image": face(1, 3)})
    assert (answer["subject_id"], answer["fpir"], answer["candidates"][0]["explanation"]) == (
        "Zoë",
        1e-3,
        None,
    )


@pytest.mark.parametrize(
    "text",
    [
        f"data:image/png;base64,{TEXT}",
        base64.encodebytes(face(1, 3)).decode().replace("\n", "\r\n"),
        base64.urlsafe_b64encode(face(1, 3)).decode().rstrip("="),
    ],
    ids=["data URL", "wrapped", "URL-safe"],
)
def test_base64_in_any_usual_form_gives_the_same_score(rest, text):
    assert (
        rest.verify(text, reference_image=face(1))["score"]
        == rest.verify(TEXT, reference_image=face(1))["score"]
    )


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ({"json": {"image": "http://localhost/a.jpg"}}, "bad_image", "not base64"),
        ({"json": {"image": 7}}, "invalid_request", "image"),
        ({"json": {"image": TEXT, "fpri": 1e-6}}, "invalid_request", "fpri"),
        ({"json": [TEXT]}, "invalid_request", "JSON object"),
        (
            {"content": b'{"image":', "headers": {"content-type": "application/json"}},
            "invalid_request",
            "JSON",
        ),
        (
            {"content": b"[" * 10_000, "headers": {"content-type": "application/json"}},
            "invalid_request",
            "JSON",
        ),
        ({"json": {"image": TEXT, "x": [0] * 60_000}}, "too_large", "50,000 values"),
        ({"content": face(1), "headers": {"content-type": "image/png"}}, "invalid_request", "multipart"),
        (
            {"content": b"--x", "headers": {"content-type": "multipart/form-data"}},
            "invalid_request",
            "malformed",
        ),
        ({"files": {"image": face(1)}, "data": {"top_k": ["1", "2"]}}, "invalid_request", "more than once"),
        ({"files": {"image": face(1)}, "data": {"fpir": "nan"}}, "invalid_request", "fpir"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_body_is_refused_with_its_cause(rest, options, code, cause):
    error = refused(rest.send, "POST", "/identify", **options)
    assert error.code == code
    assert cause in error.detail


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(rest):
    chunks = (b" " * 2**20 for _ in range(65))
    error = refused(
        rest.send, "POST", "/identify", content=chunks, headers={"content-type": "application/json"}
    )
    assert (error.status, error.code) == (413, "too_large")


def test_an_unknown_route_is_a_problem_too(rest):
    assert refused(rest.send, "GET", "/enrol").code == "not_found"
    assert refused(rest.send, "GET", "/enroll").status == 405


def test_readiness_and_the_log_say_what_is_in_use(service):
    ready = service.rest.get("/readyz").json()
    assert ready["packs"] == {"face": NEWEST["face"], "iris": NEWEST["iris"]}
    assert set(ready["devices"]) == {"onnxruntime", "faiss"}
    assert str(ready["devices"]) in service.log.read_text()


def test_metrics_count_outcomes(rest):
    def matches():
        lines = rest.service.rest.get("/metrics").text.splitlines()
        return sum(
            float(line.split()[1]) for line in lines if 'calls_total{call="verify",outcome="match"' in line
        )

    before = matches()
    for person in (1, 2):
        rest.verify(face(person), reference_image=face(1))
    assert matches() == before + 1
    assert (
        'msdgr_stage_seconds_count{call="verify",stage="extract"}' in rest.service.rest.get("/metrics").text
    )


def test_a_call_s_id_is_in_its_answer_its_log_line_and_its_audit_entry(rest):
    def ask(offered):
        files = {"image": face(1), "reference_image": face(1)}
        return rest.service.rest.post("/verify", files=files, headers={"X-Request-ID": offered})

    reply = ask("gate-7.41")
    assert reply.headers["X-Request-ID"] == "gate-7.41"
    assert rest.call("GetDecision", decision_id=reply.json()["decision_id"])["request_id"] == "gate-7.41"
    assert ask('x", "level": "forged').headers["X-Request-ID"].isalnum()
    lines = [json.loads(line) for line in rest.service.log.read_text().splitlines()]
    (line,) = (line for line in lines if line.get("request_id") == "gate-7.41")
    assert (line["call"], line["outcome"], line["key_id"]) == ("verify", "match", "environment")


def test_openapi_describes_both_encodings_and_the_answers(service):
    document = service.rest.get("/openapi.json").json()
    content = document["paths"]["/verify"]["post"]["requestBody"]["content"]
    assert content["multipart/form-data"]["schema"]["properties"]["image"]["items"]["format"] == "binary"
    assert content["application/json"]["schema"]["properties"]["explain"]["default"] is True
    assert document["components"]["schemas"]["Scores"]["required"] == ["global", "shared", "graph"]
    assert "/openapi.json" in service.rest.get("/docs").text
