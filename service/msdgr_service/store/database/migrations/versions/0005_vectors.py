"""The global features get a table of their own."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def _move_vectors() -> None:
    op.create_table(
        "vectors",
        sa.Column(
            "template", sa.BigInteger, sa.ForeignKey("templates.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("collection", sa.BigInteger, nullable=False),
        sa.Column("subject", sa.BigInteger, nullable=False),
        sa.Column("key_slot", sa.Integer, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
    # CROSS JOIN makes SQLite pass through the templates in the order in which they were written.
    op.execute("""
        INSERT INTO vectors (template, collection, subject, key_slot, sealed)
        SELECT t.id, c.id, s.id, s.key_slot, t.sealed_vector
        FROM templates t CROSS JOIN subjects s CROSS JOIN collections c
        WHERE s.id = t.subject AND c.gallery = s.gallery AND c.modality = t.modality
    """)
    op.drop_column("templates", "sealed_vector")


def _add_refusals() -> None:
    op.create_table(
        "refusals",
        sa.Column("entry", sa.String(36), sa.ForeignKey("audit.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("gallery", sa.BigInteger, nullable=False),
        sa.Column("subject", sa.BigInteger, nullable=False, index=True),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("unconfirmed", sa.Boolean, nullable=False),
        sa.Index("refusals_by_age", "gallery", "time", "subject"),
    )


def _flag_everybody_for_review() -> None:
    """Templates are encrypted, so only a later review can tell who needs a flag."""
    op.create_table(
        "review_flags",
        sa.Column(
            "subject", sa.BigInteger, sa.ForeignKey("subjects.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("gallery", sa.BigInteger, nullable=False),
        sa.Index("review_flags_by_kind", "gallery", "kind", "subject"),
    )
    for kind in ("poor_photos", "same_face"):
        op.execute(f"INSERT INTO review_flags SELECT id, '{kind}', gallery FROM subjects")


def _add_camera_scores() -> None:
    op.create_table(
        "camera_scores",
        sa.Column(
            "gallery", sa.BigInteger, sa.ForeignKey("galleries.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("camera", sa.String(64), primary_key=True),
        sa.Column("light", sa.String(8), primary_key=True),
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("body", sa.String, nullable=False),
    )


def upgrade() -> None:
    _add_refusals()
    _flag_everybody_for_review()
    _move_vectors()
    _add_camera_scores()
