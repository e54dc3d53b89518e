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


def _gallery(**options: Any) -> sa.Column[Any]:
    return _column("gallery", sa.BigInteger, sa.ForeignKey("galleries.id"), **options)


def upgrade() -> None:
    op.create_table(
        "secrets", _column("name", sa.String(32), primary_key=True), _column("wrapped", sa.LargeBinary)
    )
    op.create_table(
        "api_keys",
        _column("digest", sa.LargeBinary, primary_key=True),
        _column("created_at", sa.DateTime(timezone=True)),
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
    )
    op.create_table(
        "gallery_packs",
        _gallery(primary_key=True),
        _column("modality", sa.String(8), primary_key=True),
        _column("pack_id", sa.String(64)),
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
        sa.UniqueConstraint("gallery", "lookup"),
        sa.UniqueConstraint("gallery", "since"),
    )
    op.create_table(
        "templates",
        _random_id(),
        _column("subject", sa.BigInteger, sa.ForeignKey("subjects.id")),
        _column("modality", sa.String(8)),
        _column("sealed_vector", sa.LargeBinary),
        _column("sealed_notes", sa.LargeBinary),
        _column("sealed_template", sa.LargeBinary),
    )
    op.create_index("templates_by_subject", "templates", ["subject", "modality"])
    op.create_table(
        "changes",
        _gallery(primary_key=True),
        _column("version", sa.BigInteger, primary_key=True),
        _column("template", sa.BigInteger, primary_key=True),
        _column("added", sa.Boolean),
    )
