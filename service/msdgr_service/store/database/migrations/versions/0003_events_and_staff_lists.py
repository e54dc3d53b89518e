"""Events, groups and staff lists."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_event_tables()
    _make_events_of_stored_decisions()
    op.create_table(
        "profile_changes",
        sa.Column(
            "gallery", sa.BigInteger, sa.ForeignKey("galleries.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("subject", sa.BigInteger, primary_key=True),
    )
    op.create_table(
        "blocks",
        sa.Column("pseudonym", sa.String(32), primary_key=True),
        sa.Column("blocked", sa.Boolean, nullable=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
    )


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _entry(**options: Any) -> sa.Column[str]:
    return sa.Column("entry", sa.String(36), sa.ForeignKey("audit.id", ondelete="CASCADE"), **options)


def _add_event_tables() -> None:
    op.drop_index("ix_audit_runner_up", "audit")
    op.drop_column("audit", "runner_up")
    op.add_column("audit", sa.Column("reason", sa.String(32)))
    op.add_column("audit", sa.Column("camera", sa.String(64)))
    op.create_table(
        "events",
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        _entry(nullable=False, unique=True),
    )
    op.create_table(
        "queued_events",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _required("entry", sa.String(36)),
    )
    op.create_table(
        "expired_events",
        sa.Column("gallery", sa.String(64), primary_key=True),
        _required("position", sa.BigInteger),
    )
    op.create_table(
        "snapshots",
        _entry(primary_key=True),
        _required("gallery", sa.BigInteger),
        sa.Column("subject", sa.BigInteger, index=True),
        _required("time", sa.BigInteger),
        _required("sealed", sa.LargeBinary),
    )
    op.create_index("snapshots_by_age", "snapshots", ["gallery", "time"])
    op.create_table(
        "key_sightings",
        sa.Column("key_id", sa.String(16), primary_key=True),
        _required("time", sa.BigInteger),
    )
    op.create_table(
        "cameras",
        sa.Column("gallery", sa.String(64), primary_key=True),
        sa.Column("name", sa.String(64), primary_key=True),
        _required("key_id", sa.String(16)),
        _required("key_name", sa.String(64)),
        _required("time", sa.BigInteger),
        _required("heartbeats", sa.Boolean),
    )


def _make_events_of_stored_decisions() -> None:
    """Give each decision a position and a reason, and file no stranger's search under a subject.

    The entries themselves stay as they were written.
    """
    connection, position, last = op.get_bind(), 0, {"time": -1, "id": ""}
    page = sa.text(
        "SELECT time, id, body FROM audit WHERE (time, id) > (:time, :id) "
        "AND action IN ('verify', 'identify') ORDER BY time, id LIMIT 5000"
    )
    while rows := connection.execute(page, last).all():
        last, decisions = {"time": rows[-1].time, "id": rows[-1].id}, []
        for time, entry_id, body in rows:
            if (entry := json.loads(body))["outcome"] in ("match", "no_match"):
                position = max(time, position + 1)
                decisions.append({"id": entry_id, "position": position, "reason": _reason(entry)})
        if decisions:
            connection.execute(sa.text("UPDATE audit SET reason = :reason WHERE id = :id"), decisions)
            connection.execute(sa.text("INSERT INTO events VALUES (:position, :id)"), decisions)
    op.execute("UPDATE audit SET subject = NULL WHERE action = 'identify' AND reason = 'no_match'")


def _reason(entry: dict[str, Any]) -> str:
    subject = entry["subject"]
    recognised = subject and subject["score"] >= entry["details"]["threshold"]
    refusal = (recognised and subject["barred"]) or "no_match"
    return str(entry.get("reason") or ("matched" if entry["outcome"] == "match" else refusal))
