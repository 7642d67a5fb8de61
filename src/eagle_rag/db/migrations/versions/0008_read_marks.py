"""Let each caller mark notifications as read for themselves."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "read_marks",
        sa.Column("notification_id", Id, nullable=False),
        sa.Column("caller", Text, nullable=False),
        sa.PrimaryKeyConstraint("notification_id", "caller", name="pk_read_marks"),
        sa.ForeignKeyConstraint(
            ["notification_id"],
            ["notifications.id"],
            name="fk_read_marks_notification_id",
            ondelete="CASCADE",
        ),
    )
