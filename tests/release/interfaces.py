"""Describe the commands and the Python names as JSON, in the same way for the release and for today."""

import inspect
import os
import typing

import typer
from pydantic import BaseModel

import msdgr
import msdgr_client
from msdgr_service.cli.main import app


def commands(command=None, name="msdgr"):
    """Return each command's arguments and flags, by the command's whole name."""
    command = command or typer.main.get_command(app)
    if hasattr(command, "commands"):
        groups = (commands(inner, f"{name} {word}") for word, inner in command.commands.items())
        return {name: each for group in groups for name, each in group.items()}
    types = typing.get_type_hints(command.callback)
    described = {"arguments": [], "flags": {}}
    for parameter in command.params:
        facts = {
            "required": parameter.required,
            "repeats": parameter.multiple or parameter.nargs == -1,
            "choices": _choices(types[parameter.name]),
        }
        if parameter.param_type_name == "argument":
            described["arguments"].append(facts)
            continue
        per_cpu = parameter.name == "workers" and parameter.default == os.cpu_count()
        described["flags"][parameter.opts[0]] = facts | {
            "variable": parameter.envvar,
            "takes_value": not parameter.is_flag,
            "default": "the number of CPUs" if per_cpu else str(parameter.default),
        }
    return {name: described}


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for inner in typing.get_args(annotation) for choice in _choices(inner)]


def public(name):
    """Return the object that a name such as "Pack.extract" stands for."""
    first, _, member = name.partition(".")
    found = getattr(msdgr if first in msdgr.__all__ else msdgr_client, first)
    return getattr(found, member) if member else found


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name, "optional": each.default is not each.empty}
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def classes(names):
    """Return each class's base classes among `names`, and for an answer the paths of all its fields."""
    return {
        name: {
            "bases": [base.__name__ for base in public(name).__mro__[1:] if base.__name__ in names],
            "fields": _fields(public(name)),
        }
        for name in names
    }


def _fields(annotation, prefix=""):
    if arguments := typing.get_args(annotation):
        return [path for inner in arguments for path in _fields(inner, prefix)]
    if not (inspect.isclass(annotation) and issubclass(annotation, BaseModel)):
        return []
    return [
        path
        for name, field in annotation.model_fields.items()
        for path in (prefix + name, *_fields(field.annotation, f"{prefix}{name}."))
    ]
