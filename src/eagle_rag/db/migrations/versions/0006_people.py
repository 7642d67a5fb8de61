"""Add people, readers, conversations, the audit trail and usage. No document gets readers."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Json = sa.JSON(none_as_null=True)


def upgrade() -> None:
    _add_readers()
    op.add_column("api_keys", _required("groups", Json, server_default="[]"))
    op.add_column("api_keys", sa.Column("expires_at", sa.Double()))
    op.add_column("api_keys", sa.Column("last_used_at", sa.Double()))
    _add_people()
    _add_records()
    _add_conversations()


def _required(name: str, type_: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, **options)


def _table(name: str, key: list[str], *parts: Any, **options: Any) -> None:
    op.create_table(name, *parts, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"), **options)


def _index(table: str, *columns: str, **options: Any) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns), **options)


def _part_of(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [f"{parent}.id"], name=name, ondelete="CASCADE")


def _add_readers() -> None:
    conn = op.get_bind()
    # SQLite drops a constraint by copying the table, which forgets the ids of deleted rows.
    counter = "FROM sqlite_sequence WHERE name = 'contents'"
    last = conn.dialect.name == "sqlite" and conn.scalar(sa.text(f"SELECT seq {counter}"))
    with op.batch_alter_table("contents", table_kwargs={"sqlite_autoincrement": True}) as table:
        table.drop_constraint("uq_contents_kb_id_sha256", type_="unique")
        table.add_column(_required("changed", sa.BigInteger(), server_default="0"))
    if last:
        op.execute(f"DELETE {counter}")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('contents', {int(last)})")
    with op.batch_alter_table("documents") as table:
        table.drop_constraint("uq_documents_kb_id_source", type_="unique")
        table.add_column(sa.Column("readers", Json))
    for name in ("contents", "documents", "task_audit"):
        op.add_column(name, _required("audience", Text, server_default=""))
    op.add_column(
        "knowledge_bases", _required("has_readers", sa.Boolean(), server_default=sa.false())
    )
    _index("contents", "kb_id", "sha256")
    _index("contents", "kb_id", "changed")
    _index("documents", "kb_id", "source")
    _index("documents", "audience", "kb_id", "content_id")
    _table(
        "audiences", ["reader", "audience"], _required("reader", Text), _required("audience", Text)
    )
    _index("audiences", "audience", "reader")


def _add_people() -> None:
    _table(
        "people",
        ["id"],
        *(_required(name, Text) for name in ("id", "issuer", "subject", "name")),
        sa.Column("email", Text),
        _required("groups", Json),
        sa.Column("signed_in_at", sa.Double()),
        sa.Column("signed_out_at", sa.Double()),
        sa.Column("token_issued_at", sa.Double()),
        sa.UniqueConstraint("issuer", "subject", name="uq_people_issuer_subject"),
    )
    _table(
        "sessions",
        ["digest"],
        *(_required(name, Text) for name in ("digest", "person_id", "state")),
        _required("expires_at", sa.Double()),
        _required("ended", sa.Boolean()),
        _part_of("sessions", "person_id", "people"),
        sa.UniqueConstraint("state", name="uq_sessions_state"),
    )
    _index("sessions", "person_id")


def _add_records() -> None:
    _table(
        "audit",
        ["id"],
        _required("id", Id),
        _required("at", sa.Double()),
        *(_required(name, Text) for name in ("caller", "caller_name", "action", "kind", "target")),
        sa.Column("kb_id", Id),
        sa.Column("kb_name", Text),
        sa.Column("detail", Json),
        sqlite_autoincrement=True,
    )
    _index("audit", "at", "id")
    _index("audit", "target")
    _table(
        "allowances",
        ["caller", "minute"],
        _required("caller", Text),
        *(_required(name, sa.BigInteger()) for name in ("minute", "taken")),
    )
    counts = ("requests", "calls", "prompt_tokens", "completion_tokens")
    _table(
        "usage",
        ["caller", "day"],
        *(_required(name, Text) for name in ("caller", "day", "name")),
        *(_required(name, sa.BigInteger()) for name in counts),
        _required("at", sa.Double()),
    )


def _add_conversations() -> None:
    _table(
        "conversations",
        ["id"],
        _required("id", Id),
        *(_required(name, Text) for name in ("namespace", "owner", "name", "title")),
        _required("scope", Json),
        *(_required(name, sa.Double()) for name in ("created_at", "updated_at")),
        sa.UniqueConstraint(
            "owner", "namespace", "name", name="uq_conversations_owner_namespace_name"
        ),
        sqlite_autoincrement=True,
    )
    _table(
        "turns",
        ["id"],
        _required("id", Id),
        _required("conversation_id", Id),
        _required("number", sa.Integer()),
        _required("question", Text),
        sa.Column("text", Text),
        sa.Column("answer", Json),
        _required("kb_ids", Json),
        _required("created_at", sa.Double()),
        sa.Column("feedback", Json),
        sa.Column("rated_at", sa.Double()),
        _part_of("turns", "conversation_id", "conversations"),
        sa.UniqueConstraint("conversation_id", "number", name="uq_turns_conversation_id_number"),
        sqlite_autoincrement=True,
    )
    _index("turns", "created_at")
    rated = sa.text("rated_at IS NOT NULL")
    _index("turns", "rated_at", sqlite_where=rated, postgresql_where=rated)
    _table(
        "turn_sources",
        ["turn_id", "document_id"],
        _required("turn_id", Id),
        _required("document_id", Text),
        _part_of("turn_sources", "turn_id", "turns"),
        _part_of("turn_sources", "document_id", "documents"),
    )
    _index("turn_sources", "document_id")
