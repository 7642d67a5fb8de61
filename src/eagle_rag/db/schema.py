"""The tables. They are the truth: the index can be rebuilt from them. Times are Unix seconds."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # SQLite's row id must be INTEGER
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # sorts alike on both
Json = sa.JSON(none_as_null=True)


def _required(name: str, type_: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, *more, nullable=False, **options)


def _part_of(parent: str) -> sa.ForeignKey:
    return sa.ForeignKey(parent, ondelete="CASCADE")


def _audience() -> sa.Column[Any]:
    """See access/readers.py."""
    return _required("audience", Text, default="", server_default="")


def _partial_index(name: str, *columns: str, where: str) -> sa.Index:
    """Migrations make it, on PostgreSQL too. To name that here would load its dialect."""
    return sa.Index(name, *columns, sqlite_where=sa.text(where))


knowledge_bases = sa.Table(
    "knowledge_bases",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("namespace", Text),
    sa.Column("name", Text),  # null once deleted; the row stays for its purge jobs
    _required("description", Text, default=""),
    _required("routing", Text, default="auto"),
    sa.Column("encoder", Json),  # the settings of the model whose vectors serve
    sa.Column("next_encoder", Json),  # those of the model that is being built beside it
    _required("version", sa.BigInteger, default=0),  # rises whenever results may change
    _required("created_at", sa.Double),
    _required("languages", Json, default=[], server_default="[]"),  # whose stems its index has
    _required("terms_version", sa.Integer, server_default="1"),  # see terms.VERSION
    _required("instructions", Text, default="", server_default=""),
    _required("has_readers", sa.Boolean, default=False, server_default=sa.false()),  # or ever had
    sa.UniqueConstraint("namespace", "name"),
    sqlite_autoincrement=True,
)

contents = sa.Table(
    "contents",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("kb_id", Id, sa.ForeignKey("knowledge_bases.id")),
    sa.Column("sha256", Text),  # null before a URL is fetched, and once deleted
    sa.Column("blob", Text),  # the storage key of the bytes
    _required("size", sa.BigInteger, default=0),
    _required("name", Text),  # a hint to the parser
    _required("job_id", Text),
    _required("status", Text, default="queued"),  # a document's status, or "deleted"
    _required("searchable", sa.Boolean, default=False),
    sa.Column("survey", Json),
    sa.Column("title", Text),
    _required("chunks", sa.Integer, default=0),
    _required("outline", Json, default=[]),
    _required("problems", Json, default=[]),
    _required("unread_pages", Json, default=[]),  # waiting for OCR
    _required("ocr_pages", Json, default=[]),
    _required("collections", Json, default=[]),
    sa.Column("error_code", Text),
    sa.Column("error_message", Text),
    sa.Column("about", Json),  # its title, subject and period
    sa.Column("reader", Text),  # what read it; see parsing/version.py
    sa.Column("replaces", Id),  # of a stand-in: the content whose place it takes once it is whole
    _audience(),  # that of its last document, which its jobs keep when it is gone
    _required("changed", sa.BigInteger, default=0, server_default="0"),  # see contents.touch
    sa.Index(None, "kb_id", "sha256"),  # not unique: other readers get a content of their own
    sa.Index(None, "kb_id", "changed"),
    sa.Index(None, "kb_id", "reader"),
    _partial_index("ix_contents_replaces", "replaces", where="replaces IS NOT NULL"),
    sa.Index(None, "kb_id", "status"),
    sa.Index(None, "kb_id", "searchable", "chunks"),
    sqlite_autoincrement=True,  # an id is never reused
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("kb_id", Id, sa.ForeignKey("knowledge_bases.id")),
    _required("source", Text),
    _required("name", Text),
    sa.Column("content_id", Id, sa.ForeignKey("contents.id"), index=True),  # the one that serves
    _required("latest_id", Id, sa.ForeignKey("contents.id"), index=True),  # the newest one sent
    _required("tags", Json, default=[]),
    _required("metadata", Json, default={}),
    _required("date", Text),  # the metadata's, or else `source_date`
    sa.Column("stamp", Text),  # its version where it lives, so that an unchanged one is not read
    sa.Column("sync_root", Text, index=True),  # the address of the sync that manages it
    _required("created_at", sa.Double),
    _required("updated_at", sa.Double),
    sa.Column("source_date", Text),  # the day when the file was changed or sent
    sa.Column("pending", Json),  # the name, tags, metadata and dates of a version yet to serve
    sa.Column("readers", Json),
    _audience(),
    sa.Column("url", Text),  # where a browser finds it
    sa.Index(None, "kb_id", "source"),  # not unique: a refusal would tell of a hidden document
    sa.Index(None, "kb_id", "updated_at"),
    sa.Index(None, "audience", "kb_id", "content_id"),
    sa.Index(None, "id", "content_id", "kb_id"),  # lists a wide scope without reading its rows
)

# The folders, buckets, sites and so on that were synced. See catalog/sources.py for the columns.
sources = sa.Table(
    "sources",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("kb_id", Id, sa.ForeignKey("knowledge_bases.id")),
    _required("address", Text),
    _required("synced", sa.Boolean, default=False),
    _required("files", sa.Integer, default=0),
    sa.Column("last_good_at", sa.Double),
    sa.Column("error", Text),
    sa.Column("failed_at", sa.Double),
    _required("problems", Json, default=[]),
    _required("memory", Json, default={}),
    _required("names", Json, default=[]),
    sa.Column("readers", Json),
    sa.Column("saved", Json),
    sa.Column("every", sa.Double),
    _required("paused", sa.Boolean, default=False),
    sa.Column("due_at", sa.Double),
    sa.Column("job_id", Text),
    _required("run", sa.BigInteger, default=0),
    _required("is_reported", sa.Boolean, default=False),
    sa.UniqueConstraint("kb_id", "address"),
)

audiences = sa.Table(
    "audiences",
    metadata,
    sa.Column("reader", Text, primary_key=True),
    sa.Column("audience", Text, primary_key=True),
    sa.Index(None, "audience", "reader"),
)

# Tags, metadata and dates again, one row a value, so that scopes can use an index.
facets = sa.Table(
    "facets",
    metadata,
    sa.Column("document_id", Text, _part_of("documents.id"), primary_key=True),
    sa.Column("key", Text, primary_key=True),  # the empty key holds the tags
    sa.Column("text", Text, primary_key=True),
    sa.Column("number", sa.Double),
    sa.Index(None, "key", "text", "document_id"),
    _partial_index("ix_facets_number", "key", "number", where="number IS NOT NULL"),
)

chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("key", Id, primary_key=True, autoincrement=False),  # see chunk_keys.py
    sa.Column("page", sa.Integer),
    _required("section", Text),
    _required("text", Text),
    _required("kind", Text),
    _required("boxes", Json),
    _required("digest", Text, index=True),  # of what is embedded
    sa.Column("collection", Text),  # a specialised collection that also holds it
    sa.Column("lines", Json),  # the first and the last, in a source file
    sa.Column("layout", Text),  # its headings, listings and cells; see catalog/packing.py
)

# Keyed by what was embedded, so that a repeated or unedited passage is embedded once.
vectors = sa.Table(
    "vectors",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sa.Column("model", Text, primary_key=True),
    _required("vector", sa.LargeBinary),  # little-endian float16
)

# Originals that are being written, and that no content names yet.
uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("blob", Text, primary_key=True),
    sa.Column("kb_id", Id),  # null in a restore
    _required("revoked", sa.Boolean, default=False),
    _required("created_at", sa.Double),
)

keywords = sa.Table(
    "keywords",
    metadata,
    sa.Column("content_id", Id, _part_of("contents.id"), primary_key=True),
    sa.Column("keyword", Text, primary_key=True, index=True),
)

jobs = sa.Table(
    "task_audit",
    metadata,
    sa.Column("job_id", Text, primary_key=True),
    _required("kind", Text),
    _required("kb_id", Id, sa.ForeignKey("knowledge_bases.id")),
    sa.Column("content_id", Id, index=True),
    _required("payload", Json),
    _required("state", Text),
    _required("step", Text),
    _required("queue", Text),
    sa.Column("cursor", Json),
    _required("done", sa.BigInteger, default=0),
    _required("total", sa.BigInteger, default=0),
    _required("weight", sa.BigInteger),
    _required("solo", sa.Boolean, default=False),  # its last batch failed
    _required("token", sa.BigInteger, default=0),
    _required("failures", sa.Integer, default=0),
    _required("rank", sa.Double),  # due jobs run in this order
    # An unfinished job has exactly one of these three: it waits, runs or is parked.
    sa.Column("due_at", sa.Double),
    sa.Column("lease_until", sa.Double),
    sa.Column("parked_on", Text),
    sa.Column("error_code", Text),
    sa.Column("error_message", Text),
    sa.Column("trace", Json),
    _required("created_at", sa.Double, index=True),
    _required("updated_at", sa.Double),
    _audience(),  # counts once its content has no document
    sa.CheckConstraint(
        "CASE WHEN due_at IS NULL THEN 0 ELSE 1 END"
        " + CASE WHEN lease_until IS NULL THEN 0 ELSE 1 END"
        " + CASE WHEN parked_on IS NULL THEN 0 ELSE 1 END"
        " = CASE WHEN state IN ('SUCCESS', 'FAILED') THEN 0 ELSE 1 END",
        name="ck_task_audit_never_stuck",
    ),
    sa.Index(None, "state", "updated_at"),
    _partial_index("ix_task_audit_next", "rank", where="due_at IS NOT NULL"),
    _partial_index("ix_task_audit_batch", "step", "rank", where="due_at IS NOT NULL"),
    _partial_index("ix_task_audit_leased", "lease_until", where="lease_until IS NOT NULL"),
    _partial_index("ix_task_audit_parked", "parked_on", where="parked_on IS NOT NULL"),
    _partial_index("ix_task_audit_queue", "queue", "rank", where="due_at IS NOT NULL"),
)

job_log = sa.Table(
    "job_log",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("job_id", Text, _part_of("task_audit.job_id"), index=True),
    _required("at", sa.Double),
    _required("state", Text),
    _required("message", Text),
)

dead_letters = sa.Table(
    "dead_letters",
    metadata,
    sa.Column("job_id", Text, _part_of("task_audit.job_id"), primary_key=True),
    _required("created_at", sa.Double),
)

outages = sa.Table(
    "outages",
    metadata,
    sa.Column("part", Text, primary_key=True),
    _required("reason", Text),
    _required("began_at", sa.Double),
    sa.Column("ended_at", sa.Double),
)

notifications = sa.Table(
    "notifications",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("kind", Text),
    sa.Column("job_id", Text, _part_of("task_audit.job_id")),  # null for an outage
    _required("message", Text),
    _required("read", sa.Boolean, default=False),  # by everyone: a mark from before format 0008
    _required("created_at", sa.Double),
    sa.UniqueConstraint("job_id", "kind"),
    sqlite_autoincrement=True,
)

read_marks = sa.Table(
    "read_marks",
    metadata,
    sa.Column("notification_id", Id, _part_of("notifications.id"), primary_key=True),
    sa.Column("caller", Text, primary_key=True),
)

metric_samples = sa.Table(
    "metric_samples",
    metadata,
    sa.Column("at", sa.BigInteger, primary_key=True),  # rounded, so that sweepers agree
    sa.Column("queue", Text, primary_key=True),
    _required("waiting", sa.Integer),
    _required("running", sa.Integer),
    _required("parked", sa.Integer),
    _required("finished", sa.Integer),  # since the sample before
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("name", Text, primary_key=True),
    _required("queues", Json),
    _required("plugins", Json),
    _required("seen_at", sa.Double),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("digest", Text, unique=True),
    _required("role", Text),
    sa.Column("kb_names", Json),  # null for all
    _required("created_at", sa.Double),
    sa.Column("revoked_at", sa.Double),
    _required("groups", Json, default=[], server_default="[]"),
    sa.Column("expires_at", sa.Double),
    sa.Column("last_used_at", sa.Double),
)

people = sa.Table(
    "people",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("issuer", Text),
    _required("subject", Text),
    _required("name", Text),
    sa.Column("email", Text),
    _required("groups", Json),
    sa.Column("signed_in_at", sa.Double),
    sa.Column("signed_out_at", sa.Double),
    sa.Column("token_issued_at", sa.Double),
    sa.UniqueConstraint("issuer", "subject"),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    _required("person_id", Text, _part_of("people.id"), index=True),
    _required("state", Text, unique=True),  # of the sign-in that opened it
    _required("expires_at", sa.Double),
    _required("ended", sa.Boolean, default=False),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("at", sa.Double),
    _required("caller", Text),
    _required("caller_name", Text),
    _required("action", Text),
    _required("kind", Text),
    _required("target", Text, index=True),
    sa.Column("kb_id", Id),
    sa.Column("kb_name", Text),
    sa.Column("detail", Json),
    sa.Index(None, "at", "id"),
    sqlite_autoincrement=True,
)

# How much of a caller's requests for a minute the servers have taken.
allowances = sa.Table(
    "allowances",
    metadata,
    sa.Column("caller", Text, primary_key=True),
    sa.Column("minute", sa.BigInteger, primary_key=True),
    _required("taken", sa.BigInteger),
)

usage = sa.Table(
    "usage",
    metadata,
    sa.Column("caller", Text, primary_key=True),
    sa.Column("day", Text, primary_key=True),
    _required("name", Text),
    _required("requests", sa.BigInteger),
    _required("calls", sa.BigInteger),
    _required("prompt_tokens", sa.BigInteger),
    _required("completion_tokens", sa.BigInteger),
    _required("at", sa.Double),
)

conversations = sa.Table(
    "conversations",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("namespace", Text),
    _required("owner", Text),
    _required("name", Text),  # the id by which its owner knows it
    _required("title", Text),
    _required("scope", Json),
    _required("created_at", sa.Double),
    _required("updated_at", sa.Double),
    sa.UniqueConstraint("owner", "namespace", "name"),
    sqlite_autoincrement=True,
)

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _required("conversation_id", Id, _part_of("conversations.id")),
    _required("number", sa.Integer),
    _required("question", Text),
    sa.Column("text", Text),  # this and the answer are erased with a document that they draw on
    sa.Column("answer", Json),
    _required("kb_ids", Json),  # that were searched
    _required("created_at", sa.Double, index=True),
    sa.Column("feedback", Json),
    sa.Column("rated_at", sa.Double),
    sa.UniqueConstraint("conversation_id", "number"),
    _partial_index("ix_turns_rated_at", "rated_at", where="rated_at IS NOT NULL"),
    sqlite_autoincrement=True,
)

turn_sources = sa.Table(
    "turn_sources",
    metadata,
    sa.Column("turn_id", Id, _part_of("turns.id"), primary_key=True),
    sa.Column("document_id", Text, _part_of("documents.id"), primary_key=True, index=True),
)

# Small named values: the identities of store and index, the last compaction.
facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", Text, primary_key=True),
    _required("value", Json),
)
