"""`msdgr serve`. Its flags are made from the fields of `Settings`."""

import inspect
from typing import Annotated, Any, get_origin

import typer
from pydantic.fields import FieldInfo

from msdgr.errors import SetupError
from msdgr_service.cli.common.options import flag
from msdgr_service.common.logs import choose_format
from msdgr_service.common.settings import Settings, read_settings, variable_of


def serve(**flags: Any) -> None:
    """Serve REST and gRPC.

    Secrets come only from the environment: MSDGR_API_KEY, MSDGR_MASTER_KEY, MSDGR_DATABASE_URL and
    MSDGR_REDIS_URL.
    """
    try:
        settings = read_settings(**{name: value for name, value in flags.items() if value is not None})
    except SetupError as error:
        raise typer.BadParameter(str(error)) from None
    choose_format(settings.log_format)
    if settings.processes == 1:
        from msdgr_service.server.running import server

        server.serve(settings)
    else:  # The supervisor does not import the server, which saves time and memory.
        from msdgr_service.server.running.supervisor import supervise

        raise typer.Exit(0 if supervise(settings) else 1)


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    kind: Any = str if name == "processes" else field.annotation  # It may also be "auto".
    default, help = field.default, str(field.description)
    if get_origin(kind) is tuple:
        kind, default, help = list[str] | None, None, f"{help} You can repeat this flag."
    annotation = Annotated[kind, flag(name.replace("_", "-"), help, envvar=variable_of(name))]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


# typer reads a command's flags from its signature and its annotations.
_FLAGS = [_parameter(name, field) for name, field in Settings.model_fields.items() if field.description]
serve.__signature__ = inspect.Signature(_FLAGS)  # type: ignore[attr-defined]
serve.__annotations__ = {each.name: each.annotation for each in _FLAGS}
