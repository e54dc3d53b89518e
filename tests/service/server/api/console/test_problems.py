"""The API's errors, in the console's words."""

import re

from tests.service.clients import refused
from tests.support import eye, face

REWORD = """async (errors) => {
    const { problemOf } = await import("./console/core/problems.js");
    return errors.map((error) => problemOf(error).message);
}"""
API_WORDS = (
    r"_|\b(subjects?|templates?|modality|metadata|scope|mode|body|bytes|validation|integer|Send|String)\b"
)


def test_real_errors_have_no_words_of_the_api(screen, rest):
    rest.enroll("five", face(5))
    door, desk = rest.holder("match", groups=["admin"]), rest.holder("enroll")
    errors = [
        refused(door.call, "ListKeys"),
        refused(door.verify, face(5), reference_image=face(5)),
        refused(desk.enroll, "five", face(5), groups=["lab"]),
        refused(rest.holder("edit", groups=["admin"]).update, "five", suspended=True),
        refused(rest.enroll, "five", face(5), mode="create"),
        refused(rest.enroll, "six", b""),
        refused(rest.enroll, "six", face(39)[:200]),
        refused(rest.update, "five", metadata={"note": "x" * 20_000}),
        refused(rest.update, "five", groups=[str(number) for number in range(101)]),
        refused(rest.update, "five", if_version="old"),
        refused(rest.identify, eye(0), modality="iris", liveness="require"),
        refused(rest.subject, "nobody"),
        refused(rest.call, "DeleteTemplate", template_id="1"),
        refused(rest.call, "RevokeKey", key_id="gone"),
        refused(rest.holder, "match", rate_limit=1.5),
    ]
    messages = screen.page.evaluate(REWORD, [{"code": each.code, "detail": each.detail} for each in errors])
    assert [each for each in messages if re.search(API_WORDS, each)] == []
    assert messages[3].startswith("The key is only for the groups admin. It can only change people")
