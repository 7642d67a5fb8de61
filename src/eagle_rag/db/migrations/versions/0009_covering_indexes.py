"""Let a scope's contents be listed from indexes alone."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_index("ix_facets_key_text_document_id", "facets", ["key", "text", "document_id"])
    op.drop_index("ix_facets_key_text", "facets")
    op.create_index("ix_documents_id_content_id_kb_id", "documents", ["id", "content_id", "kb_id"])
