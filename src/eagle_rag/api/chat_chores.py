"""Answer the prompts that Open WebUI sends by itself, such as for a chat's title.

They are not questions about the documents, so they get neither a search nor a call to a model.
"""

import json
import re
import textwrap

_TITLE_LENGTH = 60
# By a word of the task's first line, the field that its reply must have.
_EMPTY: dict[str, dict[str, object]] = {
    "tags": {"tags": []},
    "follow-up": {"follow_ups": []},
    "search queries": {"queries": []},
    "autocompletion": {"text": ""},
}


def chore_reply(prompt: str) -> str | None:
    """The JSON that such a prompt asks for, or None for any other prompt."""
    task = re.match(r"### Task:\s+(.*)", prompt)
    _, has_history, history = prompt.partition("<chat_history>")
    if not (task and has_history):
        return None
    if "title" in task[1]:
        asked = re.search(r"^USER: (.*)", history, re.M)
        lines = textwrap.wrap(asked[1][: 2 * _TITLE_LENGTH] if asked else "", _TITLE_LENGTH)
        return json.dumps({"title": lines[0] if lines else "Chat"}, ensure_ascii=False)
    return next((json.dumps(reply) for word, reply in _EMPTY.items() if word in task[1]), None)
