"""Failed attempts, the networks of packs, and the times that a restore compares."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _subject() -> sa.Column[int]:
    return sa.Column("subject", sa.BigInteger, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "attempts",
        _subject(),
        sa.Column("kind", sa.String(8), primary_key=True),
        sa.Column("misses", sa.Integer, nullable=False),
        sa.Column("expires", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "networks",
        sa.Column("pack_id", sa.String(64), primary_key=True),
        sa.Column("fingerprint", sa.String, nullable=False),
    )
    op.create_table("lapsed", _subject(), sa.Column("changed_at", sa.BigInteger, nullable=False))
    # Every change is audited. So a row that has no entry was last changed before the oldest entry.
    oldest = op.get_bind().scalar(sa.text("SELECT min(time) FROM audit")) or 0
    for table in ("galleries", "subjects"):
        op.add_column(
            table, sa.Column("changed_at", sa.BigInteger, nullable=False, server_default=str(oldest))
        )
    _date_by_own_entries()


def _date_by_own_entries() -> None:
    """Date each subject and gallery by the last audit entry that records a change to them."""
    connection = op.get_bind()
    subjects: dict[int, int] = {}
    galleries: dict[str, int] = {}
    query = sa.text(
        "SELECT time, action, gallery, body FROM audit WHERE action IN "
        "('enroll', 'update_subject', 'create_gallery', 'update_gallery', 'reextract') ORDER BY time"
    )
    for time, action, gallery, body in connection.execute(query.execution_options(yield_per=1000)):
        entry = json.loads(body)
        if entry["outcome"] != "done":
            continue
        if action in ("enroll", "update_subject"):
            subjects[entry["subject"]["subject"]] = time
        else:
            galleries[gallery] = time
    for table, column, times in (("subjects", "id", subjects), ("galleries", "name", galleries)):
        if rows := [{"key": key, "time": time} for key, time in times.items()]:
            connection.execute(sa.text(f"UPDATE {table} SET changed_at = :time WHERE {column} = :key"), rows)
