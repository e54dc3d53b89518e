"""Where a setting comes from, and which variables the commands read."""

import json
import re

import pytest
import typer

from msdgr.errors import SetupError
from msdgr_service.cli.main import app
from msdgr_service.common.settings import Settings, read_database_settings, read_settings
from msdgr_service.server.running import server
from tests.support import ROOT


def flags_of(command):
    yield from command.params
    for inner in getattr(command, "commands", {}).values():
        yield from flags_of(inner)


def test_commands_read_only_the_variables_that_the_manual_names():
    """The manual says that each flag of `serve` has a variable, so for those it must name the flag."""
    manual = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    commands = dict(typer.main.get_command(app).commands)
    assert {each.opts[0] for each in commands.pop("serve").params} <= set(re.findall(r"--[\w-]+", manual))
    read = {each.envvar for command in commands.values() for each in flags_of(command) if each.envvar}
    assert "MSDGR_URL" in read
    assert read <= set(re.findall(r"MSDGR_\w+", manual))


def test_no_variable_is_stored_in_a_new_key(quick_msdgr, rest):
    stray = {"FMR": "0.1", "FPIR": "0.1", "SCOPE": "admin", "RATE_LIMIT": "0", "GALLERY": "elsewhere"}
    create = ("keys", "create", "door", "--json", "--url", rest.service.rest.base_url)
    key = json.loads(quick_msdgr(*create, **{f"MSDGR_{name}": text for name, text in stray.items()}).stdout)
    assert (key["fmr"], key["fpir"], key["scopes"], key["galleries"]) == (None, None, ["match"], [])
    assert key["rate_limit"] == 1200


def test_a_flag_wins_over_its_variable_and_that_wins_over_the_default(quick_msdgr, monkeypatch):
    monkeypatch.setattr(server, "serve", (started := []).append)
    quick_msdgr(
        "serve", "--port", 1, "--extra-pack", "a b", "--extra-pack", "c", "--log-format", "text",
        MSDGR_PORT="2", MSDGR_GRPC_PORT="3", MSDGR_CORS_ORIGIN="https://a https://b", MSDGR_QUEUE="",
        MSDGR_API_KEY="secret",
    )  # fmt: skip
    assert dict(started[0]) == dict(Settings()) | {
        "port": 1, "grpc_port": 3, "extra_pack": ("a b", "c"), "cors_origin": ("https://a", "https://b"),
        "log_format": "text", "api_key": "secret",
    }  # fmt: skip
    assert "secret" not in repr(started[0])


@pytest.mark.parametrize(("name", "text"), [("PORT", "70000"), ("AUDIT_DAYS", "nan"), ("PROCESSES", "0")])
def test_a_wrong_value_is_refused_by_name(name, text, monkeypatch):
    monkeypatch.setenv(f"MSDGR_{name}", text)
    with pytest.raises(SetupError, match=f"MSDGR_{name}"):
        read_settings()


def test_only_read_settings_reads_variables(monkeypatch):
    monkeypatch.setenv("MSDGR_DATABASE_URL", "sqlite://")
    monkeypatch.setenv("MSDGR_EXTRA_PACK", "a b")
    assert Settings().database_url is None
    assert (read_settings().database_url, read_settings().extra_pack) == ("sqlite://", ("a", "b"))


def test_a_command_that_opens_the_database_reads_only_what_it_needs(monkeypatch, tmp_path):
    monkeypatch.setenv("MSDGR_DATABASE_URL", "sqlite://")
    monkeypatch.setenv("MSDGR_PORT", "tcp://127.0.0.1:8000")
    monkeypatch.setenv("MSDGR_EXTRA_PACK", "a b")
    assert dict(read_database_settings(tmp_path)) == dict(
        Settings(data_dir=tmp_path, database_url="sqlite://")
    )
