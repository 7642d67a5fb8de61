"""Give each knowledge base instructions for its language model."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "knowledge_bases", sa.Column("instructions", sa.Text(), nullable=False, server_default="")
    )
