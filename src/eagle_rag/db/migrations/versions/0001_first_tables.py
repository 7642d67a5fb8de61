"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Json = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", Text, nullable=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("digest", Text, nullable=False),
        sa.Column("role", Text, nullable=False),
        sa.Column("kb_names", Json),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )
    op.create_table(
        "chunks",
        sa.Column("key", Id, autoincrement=False, nullable=False),
        sa.Column("page", sa.Integer()),
        sa.Column("section", Text, nullable=False),
        sa.Column("text", Text, nullable=False),
        sa.Column("kind", Text, nullable=False),
        sa.Column("boxes", Json, nullable=False),
        sa.Column("digest", Text, nullable=False),
        sa.Column("collection", Text),
        sa.PrimaryKeyConstraint("key", name="pk_chunks"),
    )
    op.create_index("ix_chunks_digest", "chunks", ["digest"])
    op.create_table(
        "facts",
        sa.Column("name", Text, nullable=False),
        sa.Column("value", Json, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_facts"),
    )
    op.create_table(
        "knowledge_bases",
        sa.Column("id", Id, nullable=False),
        sa.Column("namespace", Text, nullable=False),
        sa.Column("name", Text),
        sa.Column("description", Text, nullable=False),
        sa.Column("routing", Text, nullable=False),
        sa.Column("encoder", Json),
        sa.Column("next_encoder", Json),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_knowledge_bases"),
        sa.UniqueConstraint("namespace", "name", name="uq_knowledge_bases_namespace_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "metric_samples",
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("queue", Text, nullable=False),
        sa.Column("waiting", sa.Integer(), nullable=False),
        sa.Column("running", sa.Integer(), nullable=False),
        sa.Column("parked", sa.Integer(), nullable=False),
        sa.Column("finished", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("at", "queue", name="pk_metric_samples"),
    )
    op.create_table(
        "outages",
        sa.Column("part", Text, nullable=False),
        sa.Column("reason", Text, nullable=False),
        sa.Column("began_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.PrimaryKeyConstraint("part", name="pk_outages"),
    )
    op.create_table(
        "vectors",
        sa.Column("digest", Text, nullable=False),
        sa.Column("model", Text, nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "model", name="pk_vectors"),
    )
    op.create_table(
        "workers",
        sa.Column("name", Text, nullable=False),
        sa.Column("queues", Json, nullable=False),
        sa.Column("plugins", Json, nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workers"),
    )
    op.create_table(
        "contents",
        sa.Column("id", Id, nullable=False),
        sa.Column("kb_id", Id, nullable=False),
        sa.Column("sha256", Text),
        sa.Column("blob", Text),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("job_id", Text, nullable=False),
        sa.Column("status", Text, nullable=False),
        sa.Column("searchable", sa.Boolean(), nullable=False),
        sa.Column("survey", Json),
        sa.Column("title", Text),
        sa.Column("chunks", sa.Integer(), nullable=False),
        sa.Column("outline", Json, nullable=False),
        sa.Column("problems", Json, nullable=False),
        sa.Column("unread_pages", Json, nullable=False),
        sa.Column("ocr_pages", Json, nullable=False),
        sa.Column("collections", Json, nullable=False),
        sa.Column("error_code", Text),
        sa.Column("error_message", Text),
        sa.ForeignKeyConstraint(["kb_id"], ["knowledge_bases.id"], name="fk_contents_kb_id"),
        sa.PrimaryKeyConstraint("id", name="pk_contents"),
        sa.UniqueConstraint("kb_id", "sha256", name="uq_contents_kb_id_sha256"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_contents_kb_id_searchable_chunks", "contents", ["kb_id", "searchable", "chunks"]
    )
    op.create_index("ix_contents_kb_id_status", "contents", ["kb_id", "status"])
    op.create_table(
        "task_audit",
        sa.Column("job_id", Text, nullable=False),
        sa.Column("kind", Text, nullable=False),
        sa.Column("kb_id", Id, nullable=False),
        sa.Column("content_id", Id),
        sa.Column("payload", Json, nullable=False),
        sa.Column("state", Text, nullable=False),
        sa.Column("step", Text, nullable=False),
        sa.Column("queue", Text, nullable=False),
        sa.Column("cursor", Json),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.BigInteger(), nullable=False),
        sa.Column("solo", sa.Boolean(), nullable=False),
        sa.Column("token", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("lease_until", sa.Double()),
        sa.Column("parked_on", Text),
        sa.Column("error_code", Text),
        sa.Column("error_message", Text),
        sa.Column("trace", Json),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.CheckConstraint(
            "CASE WHEN due_at IS NULL THEN 0 ELSE 1 END + CASE WHEN lease_until IS NULL THEN 0 ELSE 1 END + CASE WHEN parked_on IS NULL THEN 0 ELSE 1 END = CASE WHEN state IN ('SUCCESS', 'FAILED') THEN 0 ELSE 1 END",
            name="ck_task_audit_never_stuck",
        ),
        sa.ForeignKeyConstraint(["kb_id"], ["knowledge_bases.id"], name="fk_task_audit_kb_id"),
        sa.PrimaryKeyConstraint("job_id", name="pk_task_audit"),
    )
    op.create_index(
        "ix_task_audit_batch",
        "task_audit",
        ["step", "rank"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("ix_task_audit_content_id", "task_audit", ["content_id"])
    op.create_index("ix_task_audit_created_at", "task_audit", ["created_at"])
    op.create_index(
        "ix_task_audit_leased",
        "task_audit",
        ["lease_until"],
        sqlite_where=sa.text("lease_until IS NOT NULL"),
        postgresql_where=sa.text("lease_until IS NOT NULL"),
    )
    op.create_index(
        "ix_task_audit_next",
        "task_audit",
        ["rank"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "ix_task_audit_parked",
        "task_audit",
        ["parked_on"],
        sqlite_where=sa.text("parked_on IS NOT NULL"),
        postgresql_where=sa.text("parked_on IS NOT NULL"),
    )
    op.create_index(
        "ix_task_audit_queue",
        "task_audit",
        ["queue", "rank"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("ix_task_audit_state_updated_at", "task_audit", ["state", "updated_at"])
    op.create_table(
        "dead_letters",
        sa.Column("job_id", Text, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["task_audit.job_id"], name="fk_dead_letters_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", name="pk_dead_letters"),
    )
    op.create_table(
        "documents",
        sa.Column("id", Text, nullable=False),
        sa.Column("kb_id", Id, nullable=False),
        sa.Column("source", Text, nullable=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("content_id", Id),
        sa.Column("latest_id", Id, nullable=False),
        sa.Column("tags", Json, nullable=False),
        sa.Column("metadata", Json, nullable=False),
        sa.Column("date", Text, nullable=False),
        sa.Column("stamp", Text),
        sa.Column("sync_root", Text),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["content_id"], ["contents.id"], name="fk_documents_content_id"),
        sa.ForeignKeyConstraint(["kb_id"], ["knowledge_bases.id"], name="fk_documents_kb_id"),
        sa.ForeignKeyConstraint(["latest_id"], ["contents.id"], name="fk_documents_latest_id"),
        sa.PrimaryKeyConstraint("id", name="pk_documents"),
        sa.UniqueConstraint("kb_id", "source", name="uq_documents_kb_id_source"),
    )
    op.create_index("ix_documents_content_id", "documents", ["content_id"])
    op.create_index("ix_documents_kb_id_updated_at", "documents", ["kb_id", "updated_at"])
    op.create_index("ix_documents_latest_id", "documents", ["latest_id"])
    op.create_index("ix_documents_sync_root", "documents", ["sync_root"])
    op.create_table(
        "job_log",
        sa.Column("id", Id, nullable=False),
        sa.Column("job_id", Text, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("state", Text, nullable=False),
        sa.Column("message", Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["task_audit.job_id"], name="fk_job_log_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_job_log"),
    )
    op.create_index("ix_job_log_job_id", "job_log", ["job_id"])
    op.create_table(
        "keywords",
        sa.Column("content_id", Id, nullable=False),
        sa.Column("keyword", Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["content_id"], ["contents.id"], name="fk_keywords_content_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("content_id", "keyword", name="pk_keywords"),
    )
    op.create_index("ix_keywords_keyword", "keywords", ["keyword"])
    op.create_table(
        "notifications",
        sa.Column("id", Id, nullable=False),
        sa.Column("kind", Text, nullable=False),
        sa.Column("job_id", Text),
        sa.Column("message", Text, nullable=False),
        sa.Column("read", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["task_audit.job_id"], name="fk_notifications_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_notifications"),
        sa.UniqueConstraint("job_id", "kind", name="uq_notifications_job_id_kind"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "facets",
        sa.Column("document_id", Text, nullable=False),
        sa.Column("key", Text, nullable=False),
        sa.Column("text", Text, nullable=False),
        sa.Column("number", sa.Double()),
        sa.ForeignKeyConstraint(
            ["document_id"], ["documents.id"], name="fk_facets_document_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("document_id", "key", "text", name="pk_facets"),
    )
    op.create_index("ix_facets_key_text", "facets", ["key", "text"])
    op.create_index(
        "ix_facets_number",
        "facets",
        ["key", "number"],
        sqlite_where=sa.text("number IS NOT NULL"),
        postgresql_where=sa.text("number IS NOT NULL"),
    )
