"""A row's cells as the messages and tools that a template takes."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from shardmill.errors import quoted

Message = dict[str, Any]

ASSISTANT = "assistant"
_ROLES = {
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "bing", "bard", "bot", "model", "ai"], ASSISTANT),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["tool", "observation", "function_response"], "tool"),
    "system": "system",
}
KNOWN_ROLES = {*_ROLES.values(), "developer", "function", "ipython", "environment"}
_ROLE = re.compile(r"[\w-]{1,60}")  # a template may put it inside a special token
_REASONING = ("reasoning_content", "thinking", "reasoning")
_BETWEEN_OBJECTS = re.compile(r"}\n\s*{")  # as NumPy prints a list. A text in it holds no line break.
_MISSING = ("", "null", "None")
_FORM = (
    'A chat is a list such as [{"role": "user", "content": "Hi"}]. For columns of plain text, give each its role, '
    "as in `from: {user: question, assistant: answer}`"
)


class BadChat(Exception):
    """A row that is rejected. `column` is a place among the feature's, if one is at fault."""

    def __init__(self, kind: str, detail: str = "", advice: str = "", column: int | None = None) -> None:
        self.kind, self.reason, self.advice, self.column = kind, f"{kind}: {detail}" if detail else kind, advice, column


class Conversation(NamedTuple):
    messages: list[Message]
    tools: list[Any] | None = None
    first: int = 0  # the messages before this one are a prompt, of which nothing is learned


def conversation_of(cells: Sequence[str], roles: Sequence[str], has_tools: bool) -> Conversation | None:
    """`roles` has one for each cell of plain text. The tools are the last cell. None if there is no message."""
    own = cells[: len(cells) - has_tools]
    messages, first = (_exchange(own, roles), 0) if "user" in roles else _joined(own, has_system=bool(roles))
    if not messages:
        return None
    return Conversation(messages, _tools(cells[-1], len(own)) if has_tools else None, first)


def _system(cell: str) -> list[Message]:
    """The cell is plain text, unless it holds messages or a content's parts."""
    if cell.lstrip().startswith(("[", "{")) or cell.strip() in _MISSING:
        with suppress(BadChat):
            return _messages(cell, may_be_one=True)
        if type(parts := _parsed(cell)) is list and all(type(each) is dict and "type" in each for each in parts):
            with suppress(BadChat):
                cell = _text(parts)
    return [{"role": "system", "content": cell}]


def _exchange(cells: Sequence[str], roles: Sequence[str]) -> list[Message]:
    texts: dict[str, list[str]] = {}
    for role, cell in zip(roles, cells, strict=True):
        if cell:
            texts.setdefault(role, []).append(cell)
    if texts and "user" not in texts:
        raise BadChat("the user's text is missing", column=roles.index("user"))
    return [{"role": role, "content": "\n\n".join(parts)} for role, parts in texts.items()]


def _joined(cells: Sequence[str], has_system: bool) -> tuple[list[Message], int]:
    """The system's cell counts as the start of the next. By itself it is no chat."""
    opening = _system(cells[0]) if has_system else []
    messages, first = list(opening), 0
    for column, cell in enumerate(cells[has_system:], has_system):
        try:
            own = _messages(cell, may_be_one=len(cells) > 1)
        except BadChat as bad:
            bad.column = column
            raise
        # An answer's column may repeat the prompt, with or without the system's message.
        prompts = messages, [each for each in messages if each["role"] != "system"]
        first = len(messages) if column > has_system else 0
        messages += own[next((len(each) for each in prompts if own[: len(each)] == each), 0) :]
    return [] if messages == opening else messages, first


def _messages(cell: str, may_be_one: bool) -> list[Message]:
    items = _parsed_list(cell)
    if may_be_one and isinstance(items, dict):
        items = [items]
    if not isinstance(items, list):
        raise BadChat("not a list of messages", quoted(cell), _FORM)
    messages = [_message(item) for item in items]
    if all(each["role"] != ASSISTANT for each in messages):
        for role in (each["role"] for each in messages):
            if role not in KNOWN_ROLES:
                raise BadChat("no message is the assistant's, and a role is unknown", quoted(role), _RENAME)
    return messages


_RENAME = 'Call the roles "system", "user", "assistant" and "tool"'


def _message(item: Any) -> Message:
    is_plain = type(item) is dict and len(item) == 2 and type(item.get("content")) is str
    if is_plain and item.get("role") in ("user", ASSISTANT, "system"):  # as nearly all are
        return item
    given = _parsed(item) if isinstance(item, str) else item
    message = {key: each for key, each in given.items() if each is not None} if isinstance(given, dict) else {}
    if "role" not in message and "from" in message:
        message = _from_sharegpt(message)
    if not isinstance(role := message.get("role"), str):
        raise BadChat("a message has no role", quoted(json.dumps(item, ensure_ascii=False, default=str)), _FORM)
    if not _ROLE.fullmatch(role := role.strip()):
        raise BadChat("a message's role is not one word", quoted(role), _RENAME)
    message["role"] = _ROLES.get(role.lower(), role)
    if isinstance(calls := message.get("tool_calls"), str):
        message["tool_calls"] = calls = _parsed_list(calls)
    if not isinstance(calls, (list, type(None))) or (calls is None and "tool_calls" in message):
        raise BadChat("a message's `tool_calls` are not a list")
    if calls:
        message["tool_calls"] = [_parsed(each) if isinstance(each, str) else each for each in calls]
    else:  # a template that only asks whether the key is there would leave the content out
        message.pop("tool_calls", None)
    if "content" in message:
        message["content"] = _text(message["content"])
    elif not calls:
        raise BadChat("a message has no content", quoted(json.dumps(item, ensure_ascii=False, default=str)), _FORM)
    if (reasoning := next((message[key] for key in _REASONING if key in message), None)) is not None:
        message = {"thinking": reasoning} | message | {"reasoning_content": reasoning}  # templates differ in the name
    return message


def _from_sharegpt(given: Message) -> Message:
    message = {{"from": "role", "value": "content"}.get(key, key): each for key, each in given.items()}
    if message["role"] == "function_call":
        calls = _parsed(calls) if isinstance(calls := message.get("content"), str) else calls
        calls = calls if isinstance(calls, list) else [calls]
        if not all(isinstance(each, dict) and "name" in each for each in calls):
            raise BadChat("a function_call is not JSON with a name", quoted(message.get("content")))
        calls = [{"type": "function", "function": each} for each in calls]
        return message | {"role": ASSISTANT, "content": "", "tool_calls": calls}
    if str(message["role"]).strip().lower() not in _ROLES:
        raise BadChat("a message is from an unknown role", quoted(message["role"]), _RENAME)
    return message


def _text(content: Any) -> str:
    if isinstance(content, list) and any(isinstance(part, dict) and "type" in part for part in content):
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise BadChat("a message has a part that is not text", advice="A chat holds no images or sounds")
        return "".join(part["text"] for part in content)
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, default=str)


def _tools(cell: str, column: int) -> list[Any] | None:
    tools = _parsed_list(cell)
    tools = [_parsed(each) if isinstance(each, str) else each for each in (tools if type(tools) is list else [tools])]
    if not all(isinstance(each, dict) for each in tools):
        raise BadChat("not a list of tools", quoted(cell), "Each tool is an object, with its JSON schema", column)
    return tools or None


def _parsed_list(text: str) -> Any:
    """`json.dumps` and `str` spell out a list that is missing."""
    return [] if text.strip() in _MISSING else _parsed(text)


def _parsed(text: str) -> Any:
    """JSON, or a list as pandas writes it in a CSV file. None if it is neither."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            return json.loads(json.dumps(ast.literal_eval(_BETWEEN_OBJECTS.sub("}, {", text.strip()))))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
