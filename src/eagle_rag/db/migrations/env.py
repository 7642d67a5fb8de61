"""Alembic's entry point. `eagle_rag.db.upgrade` supplies the connection and its transaction."""

from alembic import context

from eagle_rag.db.schema import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
