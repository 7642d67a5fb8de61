"""The `keys`, `people`, `audit` and `usage` commands."""

import json
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.cli import options, output

if TYPE_CHECKING:
    from eagle_rag.access.rights import Role


@click.group()
def keys() -> None:
    """Make, list and revoke keys for the HTTP API."""


@keys.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(["read", "write", "admin"]), default="read", show_default=True
)
@click.option("--kb", multiple=True, metavar="NAME", help="Only this knowledge base; repeatable.")
@click.option("--group", multiple=True, metavar="NAME", help="A group that it is in; repeatable.")
@click.option("--expires", type=options.future, metavar="WHEN", help="Such as 90d or 2027-06-30.")
@options.as_json
def create(
    name: str,
    role: "Role",
    kb: tuple[str, ...],
    group: tuple[str, ...],
    expires: float | None,
    as_json: bool,
) -> None:
    """Make a key. From the first one on, every HTTP caller needs a key."""
    rag = options.service()
    made = rag.keys.create(name, role, kb or None, groups=group, expires_at=expires)
    for unknown in sorted(set(kb) - rag.kbs.names()):
        output.note(f"There is no knowledge base {unknown!r} yet.")
    if expires:
        output.note(f"It expires at {output.when(expires)}.")
    if as_json:
        output.json_lines([made])
    else:
        output.show(made.key)
    output.note(
        f"Key {made.id} has the role {role} in {', '.join(kb) or 'all knowledge bases'}. "
        "It is not shown again. Every HTTP caller now needs a key: `Authorization: Bearer KEY`."
    )


@keys.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the keys, without their secrets."""
    found = options.service().keys.list()
    rows = [
        (
            *(key.id, key.name, key.role),
            "all" if key.kb_names is None else ", ".join(key.kb_names) or "none",
            ", ".join(key.groups),
            *(at and output.when(at) for at in (key.created_at, key.last_used_at)),
            *(at and output.when(at) for at in (key.expires_at, key.revoked_at)),
        )
        for key in found
    ]
    output.listing(
        found,
        as_json,
        (
            "KEY",
            "NAME",
            "ROLE",
            "KNOWLEDGE BASES",
            "GROUPS",
            "MADE",
            "LAST USED",
            "EXPIRES",
            "REVOKED",
        ),
        rows,
    )
    output.more(len(found), 0, len(found), "key")


@keys.command()
@click.argument("key_id", metavar="ID")
@options.as_json
def revoke(key_id: str, as_json: bool) -> None:
    """Revoke a key. Running servers refuse it once this returns."""
    key = options.service().keys.revoke(key_id)
    if as_json:
        output.json_lines([key])
    output.note(f"Revoked {key.id} ({key.name}).")


@click.group()
def people() -> None:
    """List those who have signed in, and sign them out."""


@people.command("list")
@options.paged
@options.as_json
def list_people(limit: int, offset: int, as_json: bool) -> None:
    """List people, with the id by which `readers` name them."""
    found = options.service().people.list(limit=limit, offset=offset)
    rows = [
        (p.id, p.name, p.email, p.signed_in_at and output.when(p.signed_in_at), ", ".join(p.groups))
        for p in found.items
    ]
    output.listing(found.items, as_json, ("ID", "NAME", "EMAIL", "SIGNED IN", "GROUPS"), rows)
    if found.total:
        output.more(len(rows), offset, found.total, "sign-in")
    else:
        output.note("Nobody has signed in.")


@people.command("sign-out")
@click.argument("person_id", metavar="ID")
def sign_out(person_id: str) -> None:
    """End a person's sessions, and refuse the tokens that their agents now have."""
    output.note(f"Signed out {options.service().people.sign_out(person_id).name}.")


@click.command()
@click.option("--caller", metavar="WHO", help="Only this id or name.")
@click.option("--action", metavar="ACTION", help="Such as read, deleted or changed_access.")
@click.option("--target", metavar="ID", help="Only what was done to this.")
@click.option("--kb", "kb_name", metavar="NAME", help="Only this knowledge base.")
@click.option("--since", type=options.past, metavar="WHEN", help="Such as 7d or 2027-01-31.")
@click.option("--until", type=options.end_of, metavar="WHEN")
@click.option("--csv", "as_csv", is_flag=True, help="Print every match for a spreadsheet.")
@options.paged
@options.as_json
def audit(as_csv: bool, limit: int, offset: int, as_json: bool, **said: Any) -> None:
    """Show who signed in, read, added, changed or deleted what, the newest first."""
    from eagle_rag.access.audit import AuditFilter

    trail, which = options.service().audit, AuditFilter(**said)
    if as_csv:
        for piece in trail.csv(which):
            click.echo(piece.encode(), nl=False)
        return
    found = trail.list(which, limit=limit, offset=offset)
    rows = [
        (
            *(output.when(e.at), f"{e.caller_name} ({e.caller})", e.action, f"{e.kind} {e.target}"),
            *(e.kb_name, e.detail and json.dumps(e.detail, ensure_ascii=False)),
        )
        for e in found.items
    ]
    header = ("WHEN", "WHO", "ACTION", "TARGET", "KNOWLEDGE BASE", "DETAIL")
    output.listing(found.items, as_json, header, rows)
    output.more(len(rows), offset, found.total, "event")


@click.command()
@click.option("--days", type=int, default=30, show_default=True, help="Counting today, in UTC.")
@options.as_json
def usage(days: int, as_json: bool) -> None:
    """Show each caller's requests and language-model tokens."""
    found = options.service().usage(days)
    rows = [
        (u.caller, u.name, u.requests, u.calls, u.prompt_tokens + u.completion_tokens)
        for u in found
    ]
    output.listing(found, as_json, ("CALLER", "NAME", "REQUESTS", "MODEL CALLS", "TOKENS"), rows)
    output.more(len(found), 0, len(found), "caller")


COMMANDS = [keys, people, audit, usage]
