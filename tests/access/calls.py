"""Calls that are made from the OpenAPI document, so that no route is forgotten."""


def calls(api, document_id, job_id, kb_name, tag):
    """Every route, with each parameter and field that can name something."""
    schema = api.get("/openapi.json").json()
    in_path = {"document_id": document_id, "job_id": job_id, "name": kb_name, "model": kb_name}
    in_path |= {"page": 1, "key_id": "0", "chunk_id": "1", "conversation_id": "talk", "turn": 1}
    in_path["source_id"] = "0"
    scope = {"kb_names": [kb_name], "document_ids": [document_id]}
    chat = {"model": kb_name, "messages": [{"role": "user", "content": "Which animal?"}]}
    asking = [{"kb_name": kb_name}, {"scope_filter": scope}, {"scope_filter": {"tags": [tag]}}, {}]
    bodies = {
        "/ingest": [{"text": "New.", "kb_name": kb_name}],
        "/sync": [
            {"path": str(path), "kb_name": kb_name}
            for path in api.rag.settings.server.allowed_folders
        ],
        "/knowledge_bases": [{"name": kb_name}],
        "/knowledge_bases/{name}": [{"description": "changed"}],
        "/documents/{document_id}": [{"tags": ["changed"]}],
        "/admin/keys": [{"name": "more", "role": "admin"}],
        "/documents/{document_id}/marks": [{"chunk_id": ""}],
        "/session": [{"key": "none"}],
        "/v1/chat/completions": [chat, chat | {"stream": True}],
    }
    for path in ("/search", "/query", "/query/stream"):
        bodies[path] = [{"query": "Which animal?"} | fields for fields in asking]
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            known = {item["name"] for item in operation.get("parameters", ())}
            base = {"follow": False} if "follow" in known else {}
            for query in [base, *([base | {"kb_name": kb_name}] if "kb_name" in known else [])]:
                for body in bodies.get(path, [{}]) if "requestBody" in operation else [None]:
                    yield method.upper(), path, path.format(**in_path), query, body
