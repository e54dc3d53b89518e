"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _column(name: str, kind: Any, *links: sa.ForeignKey, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *links, nullable=False, **options)


def _random_id() -> sa.Column[Any]:
    return _column("id", sa.BigInteger, primary_key=True, autoincrement=False)


def _gallery() -> sa.Column[Any]:
    return _column("gallery", sa.BigInteger, sa.ForeignKey("galleries.id"))


def _part_of(name: str) -> sa.Column[Any]:
    return _column(name, sa.BigInteger, sa.ForeignKey(f"{name}s.id", ondelete="CASCADE"), primary_key=True)


def _sealed_template() -> list[sa.Column[Any]]:
    return [_column(f"sealed_{part}", sa.LargeBinary) for part in ("vector", "notes", "template")]


def upgrade() -> None:
    op.create_table(
        "secrets", _column("name", sa.String(64), primary_key=True), _column("wrapped", sa.LargeBinary)
    )
    op.create_table(
        "api_keys",
        _column("id", sa.String(16), primary_key=True),
        _column("digest", sa.LargeBinary, unique=True),
        _column("body", sa.String),
    )
    op.create_table(
        "scorings",
        _column("pack_id", sa.String(64), primary_key=True),
        _column("version", sa.Integer, primary_key=True),
        _column("body", sa.String),
    )
    op.create_table(
        "galleries",
        _random_id(),
        _column("name", sa.String(64), unique=True),
        _column("version", sa.BigInteger),
        _column("options", sa.String),
    )
    op.create_table(
        "collections",
        _random_id(),
        _gallery(),
        _column("modality", sa.String(8)),
        _column("pack_id", sa.String(64)),
        _column("subjects", sa.BigInteger),
        _column("templates", sa.BigInteger),
        sa.UniqueConstraint("gallery", "modality"),
    )
    op.create_table(
        "subject_keys", _column("slot", sa.Integer, primary_key=True), _column("wrapped", sa.LargeBinary)
    )
    op.create_table(
        "subjects",
        _random_id(),
        _gallery(),
        _column("lookup", sa.LargeBinary),
        _column("since", sa.BigInteger),
        _column("key_slot", sa.Integer, sa.ForeignKey("subject_keys.slot"), unique=True),
        _column("sealed", sa.LargeBinary),
        sa.Column("erase_on", sa.Date, index=True),
        sa.UniqueConstraint("gallery", "lookup"),
        sa.UniqueConstraint("gallery", "since"),
    )
    op.create_table(
        "templates",
        _random_id(),
        _column("subject", sa.BigInteger, sa.ForeignKey("subjects.id")),
        _column("modality", sa.String(8)),
        *_sealed_template(),
    )
    op.create_index("templates_by_subject", "templates", ["subject", "modality"])
    op.create_table("images", _part_of("template"), _column("sealed", sa.LargeBinary))
    op.create_table(
        "staged",
        _part_of("template"),
        _column("pack_id", sa.String(64), primary_key=True),
        *_sealed_template(),
    )
    op.create_table(
        "changes",
        _part_of("collection"),
        _column("version", sa.BigInteger, primary_key=True),
        _column("template", sa.BigInteger, primary_key=True),
        _column("subject", sa.BigInteger),
        _column("added", sa.Boolean),
    )
    op.create_table("erased", _random_id())
    op.create_table(
        "receipts",
        _column("lookup", sa.LargeBinary, primary_key=True),
        _column("request", sa.LargeBinary),
        _column("answer", sa.String),
        _column("time", sa.BigInteger, index=True),
    )
    op.create_table(
        "audit",
        _column("id", sa.String(36), primary_key=True),
        _column("time", sa.BigInteger),
        _column("key_id", sa.String(16)),
        _column("action", sa.String(32)),
        sa.Column("gallery", sa.String(64)),
        sa.Column("subject", sa.String(32), index=True),
        sa.Column("runner_up", sa.String(32), index=True),
        _column("body", sa.String),
    )
    op.create_index("audit_by_time", "audit", ["time", "id"])
