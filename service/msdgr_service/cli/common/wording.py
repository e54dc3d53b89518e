"""The service's errors name the fields of its API. On the command line, they name the command's flags."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from typer.core import TyperCommand

# The parameters that are not named as their fields are.
PARAMETERS = {
    "last_event_id": "after",
    "reference_image": "reference",
    "scopes": "scope",
    "galleries": "gallery",
    "q": "search",
}
# A field starts a problem, has an underscore, follows "set", or is one of two words that mean nothing else.
FIELD = re.compile(
    r"(?:^|(?<=; ))([a-z_]+)(?:\.\d+)?(?=: )"
    r"|(?<![\w./-])(?:([a-z]+_[a-z_]+)|(?<=set )([a-z]+)|(?:the )?(mode|look))(?![\w/-]|\.\w)"
)
_names: ContextVar[Mapping[str, str]] = ContextVar("names")


class Command(TyperCommand):
    """A command that keeps the names of its flags and arguments while it runs."""

    def invoke(self, ctx: Any) -> Any:
        names = {str(each.name): each.opts[0] for each in self.params}
        _names.set({name: text if text.startswith("-") else text.upper() for name, text in names.items()})
        return super().invoke(ctx)


def with_flags(message: str) -> str:
    """Replace the API's fields in a message by the running command's flags and arguments."""
    names = _names.get({})

    def flag(found: re.Match[str]) -> str:
        field = found[found.lastindex or 0]
        return names.get(field) or names.get(PARAMETERS.get(field, "")) or found[0]

    return FIELD.sub(flag, message.removeprefix("request: "))
