"""The site's time zone and clock, learnt templates, and the states that an erasures file brings."""

import sqlalchemy as sa
from alembic import op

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
    """Block the ids that release 0.1.0 erased. If one was enrolled again, its block counts as lifted then."""
    erased_at = "max(CASE WHEN action = 'erase_person' THEN time END)"
    op.execute(f"""
        INSERT INTO blocks (pseudonym, blocked, changed_at)
        SELECT subject, {erased_at} = max(time), max(time) FROM audit
        WHERE action IN ('erase_person', 'enroll') AND subject IS NOT NULL AND body LIKE '%"outcome":"done"%'
        GROUP BY subject HAVING {erased_at} IS NOT NULL ON CONFLICT DO NOTHING
    """)


def upgrade() -> None:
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
