"""Several rows in one call give the results of one call for each."""

from msdgr_service.server.enrolment import import_rows
from tests.service.clients import Direct, Rest, outcome
from tests.support import face


def row(name, *images, **fields):
    return {"subject_id": name, "images": list(images), **fields}


def results(client, *rows):
    """Return each row's error code, or the number of images that it added."""
    answers = client.call("ImportSubjects", subjects=list(rows))["results"]
    return [each["error"]["code"] if each.get("error") else each["subject"]["added"] for each in answers]


def test_a_bad_row_costs_only_itself_and_duplicates_in_one_batch_are_found(client):
    expected = [
        (row("ann", face(5)), 1),
        (row("no image", b"text"), "bad_image"),
        (row("bob", face(9)), 1),
        (row("ann again", face(5, 2)), "duplicate"),
        (row("", face(20)), "invalid_request"),
        (row("elsewhere", face(20), gallery="other"), "invalid_request"),
        (row("trial", face(20), dry_run=True), 1),
        (row("cy", face(39)), 1),
        (row("cy", face(1)), "subject_mismatch"),
        (row("cy", suspended=True), 0),
        (row("nobody"), "not_found"),
    ]
    assert results(client, *(each for each, _ in expected)) == [each for _, each in expected]
    assert (client.names(), client.subject("cy")["suspended"]) == (["ann", "bob", "cy"], True)
    assert client.identify(face(9, 2))["subject_id"] == "bob"
    entries = client.call("ListAudit", action="import_subject")["entries"]
    assert {"duplicate", "subject_mismatch"} <= {each["outcome"] for each in entries}


def test_rest_refuses_only_the_row_that_it_cannot_read_and_a_batch_that_is_too_large(service):
    client = Rest(service, "unreadable-rows")
    rows = [{}, {"subject_id": "a", "image": "not base64!"}, {"subject_id": "a", "unknown": 1}]
    path = f"/galleries/{client.gallery}/import/batches"
    answers = client.send("POST", path, json={"subjects": rows})
    assert [each["error"]["code"] for each in answers["results"]] == [
        "invalid_request",
        "bad_image",
        "invalid_request",
    ]
    assert outcome(client.send, "POST", path, json={"subjects": [None]}) == "invalid_request"
    assert outcome(results, client, *[row("a")] * 21) == "invalid_request"
    assert outcome(results, client, *[row("a", *[b"x"] * 11)] * 2) == "too_large"
    assert results(client, row("nobody")) == ["not_found"]
    assert outcome(client.call, "GetGallery") == "not_found"


def test_a_duplicate_that_is_enrolled_after_the_early_search_is_found(new_services, monkeypatch):
    client, search_early = Direct(new_services()), import_rows.search_early
    client.enroll("bob", face(9))

    def search_and_enrol(*arguments):
        found = search_early(*arguments)
        client.enroll("ann", face(5))
        return found

    monkeypatch.setattr(import_rows, "search_early", search_and_enrol)
    assert results(client, row("ann again", face(5, 2))) == ["duplicate"]


def test_rows_share_a_transaction_until_its_time_is_up(new_services, monkeypatch):
    client, sizes, store_some = Direct(new_services()), [], import_rows._store_some
    monkeypatch.setattr(
        import_rows, "_store_some", lambda *each: sizes.append(store_some(*each)) or sizes[-1]
    )
    rows = [row(name, face(5), allow=["duplicate"]) for name in "abcdef"]
    for seconds, some in ((3600, rows[:4]), (0, rows[4:])):
        monkeypatch.setattr(import_rows, "TRANSACTION_SECONDS", seconds)
        assert set(results(client, *some)) == {1}
    assert list(map(len, sizes)) == [4, 1, 1]


def test_a_batch_keeps_a_group_in_one_case_and_flags_an_allowed_duplicate(site):
    client = site()
    ann = row("ann", face(5), groups=["Ward"])
    assert results(client, ann, row("copy", face(5, 2), groups=["WARD"], allow=["duplicate"])) == [1, 1]
    assert client.subject("copy")["groups"] == ["Ward"]
    (concern,) = client.call("ListAttention", kind="same_face")["concerns"]
    assert (concern["subject"]["subject_id"], concern["same_face_as"]) == ("copy", "ann")


def test_a_person_who_is_erased_after_the_early_search_stays_erased(site, monkeypatch):
    client, searched = site(), import_rows._searched
    for name, person in (("ann", 5), ("bob", 9)):
        client.enroll(name, face(person))

    def search_and_erase(*arguments):
        rows = searched(*arguments)
        client.call("ErasePerson", subject_id="ann")
        client.delete("bob")
        return rows

    monkeypatch.setattr(import_rows, "_searched", search_and_erase)
    rows = row("ann", face(5, 2)), row("bob", face(9, 2), must_exist=True)
    assert (results(client, *rows), client.names()) == (["blocked", "not_found"], [])
