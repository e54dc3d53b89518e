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


def upgrade() -> None:
    _move_vectors()
