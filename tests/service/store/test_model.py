"""Random calls to two replicas must give the same results as a simple model in a dictionary."""

import functools
import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.service.clients import Direct, outcome
from tests.support import face

PEOPLE, PHOTOS, REPLICAS = st.sampled_from([1, 9, 39]), st.sampled_from([1, 3]), st.sampled_from([0, 1])


def test_the_service_does_what_a_dictionary_would(new_services, monkeypatch):
    replicas = [new_services(), new_services()]
    for services in replicas:
        extractor = services.packs.defaults["face"].extractor
        cached = functools.cache(extractor.extract_many)
        monkeypatch.setattr(
            extractor, "extract_many", lambda images, face, run=cached: run(tuple(images), face)
        )

    class Gallery(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            name = uuid.uuid4().hex
            self.clients = [Direct(services, name) for services in replicas]
            self.clients[0].call("CreateGallery")
            self.albums, self.suspended = {}, set()

        def expect(self, person, call, *arguments, **fields):
            assert outcome(call, *arguments, **fields) == (None if person in self.albums else "not_found")

        @rule(at=REPLICAS, person=PEOPLE, photo=PHOTOS, mode=st.sampled_from(["add", "create", "replace"]))
        def enrol(self, at, person, photo, mode):
            enroll = functools.partial(self.clients[at].enroll, str(person), face(person, photo), mode=mode)
            if mode == "create" and person in self.albums:
                assert outcome(enroll) == "exists"
                return
            kept = {} if mode == "replace" else self.albums.get(person, {})
            self.albums[person] = kept | {photo: enroll()["templates"][0]["template_id"]}

        @rule(at=REPLICAS, person=PEOPLE)
        def enrol_with_a_bad_image(self, at, person):
            assert (
                outcome(self.clients[at].enroll, str(person), face(person), b"x", mode="replace")
                == "bad_image"
            )

        @rule(at=REPLICAS, person=PEOPLE)
        def delete(self, at, person):
            self.expect(person, self.clients[at].delete, str(person))
            self.albums.pop(person, None)
            self.suspended.discard(person)

        @rule(at=REPLICAS, person=PEOPLE, photo=PHOTOS)
        def delete_template(self, at, person, photo):
            template = self.albums.get(person, {}).pop(photo, None)
            code = outcome(self.clients[at].call, "DeleteTemplate", template_id=template or "0" * 16)
            assert code == (None if template else "not_found")

        @rule(at=REPLICAS, person=PEOPLE, suspended=st.booleans())
        def suspend(self, at, person, suspended):
            self.expect(person, self.clients[at].update, str(person), suspended=suspended)
            if person in self.albums:
                (self.suspended.add if suspended else self.suspended.discard)(person)

        @rule(at=REPLICAS, person=PEOPLE)
        def identify(self, at, person):
            answer = self.clients[at].identify(face(person), explain=False)
            welcome = self.albums.get(person) and person not in self.suspended
            assert answer["subject_id"] == (str(person) if welcome else None)
            listed = {int(each["subject_id"]) for each in answer["candidates"]}
            assert listed == {other for other, album in self.albums.items() if album}

        @invariant()
        def holds_what_the_dictionary_does(self):
            subjects = self.clients[1].subjects()["subjects"]
            stored = {
                int(each["subject_id"]): {t["template_id"] for t in each["templates"]} for each in subjects
            }
            assert stored == {person: set(album.values()) for person, album in self.albums.items()}
            counts = (
                self.clients[0].call("GetGallery")["modalities"].get("face", {"subjects": 0, "templates": 0})
            )
            sizes = [len(album) for album in self.albums.values() if album]
            assert (counts["subjects"], counts["templates"]) == (len(sizes), sum(sizes))

    run_state_machine_as_test(Gallery, settings=settings(max_examples=20, stateful_step_count=30))
