"""Give synced folders a table that other sources share, and each fetched document its address."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Json = sa.JSON(none_as_null=True)


def upgrade() -> None:
    sources = op.create_table(
        "sources",
        sa.Column("id", Text, nullable=False),
        sa.Column("kb_id", Id, nullable=False),
        sa.Column("address", Text, nullable=False),
        *(
            sa.Column(name, sa.Boolean(), nullable=False)
            for name in ("synced", "paused", "is_reported")
        ),
        sa.Column("files", sa.Integer(), nullable=False),
        sa.Column("run", sa.BigInteger(), nullable=False),
        *(
            sa.Column(name, sa.Double())
            for name in ("last_good_at", "failed_at", "every", "due_at")
        ),
        *(sa.Column(name, Text) for name in ("error", "job_id")),
        *(sa.Column(name, Json, nullable=False) for name in ("problems", "memory", "names")),
        *(sa.Column(name, Json) for name in ("readers", "saved")),
        sa.PrimaryKeyConstraint("id", name="pk_sources"),
        sa.ForeignKeyConstraint(["kb_id"], ["knowledge_bases.id"], name="fk_sources_kb_id"),
        sa.UniqueConstraint("kb_id", "address", name="uq_sources_kb_id_address"),
    )
    conn, facts = (
        op.get_bind(),
        sa.table("facts", sa.column("name", Text), sa.column("value", Json)),
    )
    of_syncs = facts.c.name.startswith("sync:")
    bases = set(conn.scalars(sa.text("SELECT id FROM knowledge_bases")))
    for name, state in conn.execute(facts.select().where(of_syncs)).all():
        _, kb_id, folder = name.split(":", 2)
        row = {key: state.get(key) for key in ("last_good_at", "error", "failed_at", "readers")}
        row |= {"id": secrets.token_hex(4), "kb_id": int(kb_id), "address": folder}
        row |= {"files": state.get("files", 0), "synced": state.get("synced", True)}
        row |= {"names": state.get("names", []), "memory": {"mounts": state.get("mounts", [])}}
        if row["kb_id"] in bases:
            conn.execute(
                sources.insert().values(**row, problems=[], paused=False, run=0, is_reported=False)
            )
    conn.execute(facts.delete().where(of_syncs))
    op.add_column("documents", sa.Column("url", Text))
    op.execute(
        "UPDATE documents SET url = source WHERE source LIKE 'http://%' OR source LIKE 'https://%'"
    )
