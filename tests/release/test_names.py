"""The commands, flags, variables and Python names that the last release documents are still there."""

import inspect
import subprocess
from importlib.metadata import version

import pytest

from examples.local_service import MSDGR, environment
from tests.release import interfaces
from tests.release.stored import LAST, read_json

COMMANDS, PYTHON = read_json(LAST / "commands.json.xz"), read_json(LAST / "python.json.xz")
# What was changed on purpose, as "COMMAND" or "COMMAND --FLAG". CHANGELOG.md has the upgrade steps.
# The default of --topic is the same, but it now follows from another flag.
CHANGED = {
    "msdgr events --topic",
    "msdgr serve --time-zone",
    "msdgr train",
    "msdgr keys create --gallery",
}
# The variables that the manual names, besides those of `serve`. The release read others too.
VARIABLES = {f"MSDGR_{name}" for name in ("URL", "GALLERY", "DATA_DIR", "LIVENESS_MODEL", "WEBHOOK", "MQTT")}


def check_input(today, released, name):
    """An argument or a flag may accept more than it did, but never less."""
    assert today["required"] <= released["required"], name
    assert today["repeats"] >= released["repeats"], name
    assert not today["choices"] or set() < set(released["choices"]) <= set(today["choices"]), name


@pytest.fixture(scope="module")
def commands():
    return interfaces.commands()


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in CHANGED])
def test_a_command_keeps_its_arguments_flags_variables_and_defaults(commands, name):
    today, released = commands[name], COMMANDS[name]
    count = len(released["arguments"])
    for ours, theirs in zip(today["arguments"][:count], released["arguments"], strict=True):
        check_input(ours, theirs, name)
    for flag, theirs in released["flags"].items():
        if f"{name} {flag}" in CHANGED:
            continue
        ours = today["flags"][flag]
        check_input(ours, theirs, flag)
        assert ours["takes_value"] == theirs["takes_value"], flag
        if name == "msdgr serve" or theirs["variable"] in VARIABLES:
            assert ours["variable"] == theirs["variable"], flag
        assert theirs["required"] or ours["default"] == theirs["default"], flag
    added = today["arguments"][count:] + [v for k, v in today["flags"].items() if k not in released["flags"]]
    assert not any(each["required"] for each in added)


@pytest.mark.parametrize(
    ("variable", "command", "complaint"),
    [
        ("MSDGR_REDIS_URL", ["serve", "--port", "0", "--grpc-port", "0"], "Redis URL"),
        ("MSDGR_SERVER_CA", ["identify", __file__], "No such file"),
        ("MSDGR_CLIENT_CERT", ["identify", __file__], "No such file"),
    ],
)
def test_a_variable_that_has_no_flag_is_read(variable, command, complaint, tmp_path):
    """test_databases.py uses the other variables of this kind."""
    done = subprocess.run(
        [MSDGR, *command], cwd=tmp_path, env=environment(**{variable: "wrong"}),
        capture_output=True, text=True, timeout=120,
    )  # fmt: skip
    assert done.returncode != 0
    assert complaint in done.stderr


def test_the_command_prints_its_version():
    assert subprocess.check_output([MSDGR, "--version"], text=True) == f"msdgr {version('msdgr')}\n"


@pytest.mark.parametrize("name", PYTHON["functions"])
def test_a_function_takes_the_arguments_that_it_did(name):
    function, released = interfaces.public(name), PYTHON["functions"][name]
    today = interfaces.parameters(function)
    positional = [each for each in released if each["kind"] != "KEYWORD_ONLY"]
    assert today[: len(positional)] == positional
    assert [each for each in released if each not in today] == []
    assert all(each["optional"] or each["kind"].startswith("VAR_") for each in today if each not in released)
    awaited = name.startswith("AsyncClient.") and not name.endswith(("__init__", "watch_events"))
    assert inspect.iscoroutinefunction(function) == awaited


def test_each_class_keeps_its_bases_and_fields():
    today = interfaces.classes(PYTHON["classes"])
    for name, released in PYTHON["classes"].items():
        for part in ("bases", "fields"):
            assert set(released[part]) <= set(today[name][part]), name
