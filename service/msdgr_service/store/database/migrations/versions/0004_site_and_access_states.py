"""The site's time zone and clock, learnt templates, and the states that an erasures file brings."""

import sqlalchemy as sa
from alembic import op

from msdgr.errors import SetupError

revision = "0004"
down_revision = "0003"


def _split_expired_events_by_camera() -> None:
    rows = op.get_bind().execute(sa.text("SELECT gallery, '' AS camera, position FROM expired_events"))
    kept = [dict(row) for row in rows.mappings()]
    op.drop_table("expired_events")
    table = op.create_table(
        "expired_events",
        sa.Column("gallery", sa.String(64), primary_key=True),
        sa.Column("camera", sa.String(64), primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(table, kept)


def block_erased_people() -> None:
    """Block the ids that release 0.1.0 erased. An enrolment lifts the block, unless a list made it.

    A list's enrolment is followed at once by the entry `import_subject`.
    """
    erased_at = "max(CASE WHEN action = 'erase_person' THEN time END)"
    op.execute(f"""
        INSERT INTO blocks (pseudonym, blocked, changed_at)
        SELECT subject, {erased_at} = max(time), max(time) FROM audit
        WHERE subject IN (SELECT subject FROM audit WHERE action = 'erase_person')
        AND body LIKE '%"outcome":"done"%' AND (action = 'erase_person' OR action = 'enroll' AND NOT EXISTS (
            SELECT 1 FROM audit AS later WHERE later.subject = audit.subject
            AND later.action = 'import_subject' AND later.time BETWEEN audit.time AND audit.time + 1000000
        ))
        GROUP BY subject HAVING {erased_at} IS NOT NULL ON CONFLICT DO NOTHING
    """)


def _require_intact_file() -> None:
    """Earlier releases let the log of another database corrupt an SQLite file, and did not notice it."""
    connection = op.get_bind()
    if (
        connection.dialect.name == "sqlite"
        and connection.scalar(sa.text("PRAGMA integrity_check(1)")) != "ok"
    ):
        raise SetupError(
            "The database is corrupt, and was not upgraded. To go back to a backup, move msdgr.db, "
            "msdgr.db-wal and msdgr.db-shm out of the folder, copy the backup to msdgr.db, and run "
            "msdgr restore with the latest erasures file."
        )


def upgrade() -> None:
    _require_intact_file()
    block_erased_people()
    _split_expired_events_by_camera()
    op.create_table(
        "site",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("time_zone", sa.String(64)),
        sa.Column("trusted_time", sa.BigInteger),
        sa.Column("doubted_since", sa.BigInteger),
        sa.Column("restored_until", sa.BigInteger),
    )
    # A database that has been in use has secrets. Its days ended in UTC, unless --time-zone was given.
    op.execute("INSERT INTO site (id, time_zone) VALUES (1, (SELECT 'UTC' FROM secrets LIMIT 1))")
    op.create_table(
        "learnt",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column(
            "admitted_by",
            sa.BigInteger,
            sa.ForeignKey("templates.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("sealed_notes", sa.LargeBinary, nullable=False),
        sa.Column("sealed_template", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "access_states",
        sa.Column("subject", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("body", sa.String, nullable=False),
    )
