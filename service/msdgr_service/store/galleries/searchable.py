"""The form in which ids, groups and metadata are searched: without case, accents or extra spaces."""

import unicodedata
from collections.abc import Iterator
from itertools import filterfalse

from pydantic import JsonValue

from msdgr_service.domain.profiles import Profile

# Unicode does not split these characters into a plain one and an accent.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "’": "'"}  # noqa: RUF001
)


def folded(text: str) -> str:
    """Return the text in lower case, without accents, and with single spaces."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)
        text = unicodedata.normalize("NFC", "".join(filterfalse(unicodedata.combining, parts)))
    return " ".join(text.lower().split())


def searchable_text(profile: Profile) -> str:
    """Return the folded id, groups and metadata values, each on its own line, so that no match spans two."""
    return "\n".join(map(folded, [profile.subject_id, *profile.groups, *_values(profile.metadata)]))


def _values(value: JsonValue) -> Iterator[str]:
    """Yield the texts and numbers in a JSON value. The names of its fields are left out."""
    if isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
