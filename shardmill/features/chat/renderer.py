"""The program that renders chats, in a process of its own. `features/processes.py` starts it, and says why."""

import json
import resource
import signal
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from shardmill import limits
from shardmill.features import processes
from shardmill.features.chat.messages import BadChat, conversation_of
from shardmill.features.chat.sandbox import BadTemplate
from shardmill.features.chat.turns import Template

_SECONDS_PER_CHARACTER = 1e-5
_GROWTH = 16  # JSON with indents may be several times as long as without


class _TooSlow(BaseException):
    """Jinja catches an `Exception` where it computes constants."""


def serve() -> None:
    signal.signal(signal.SIGVTALRM, _give_up)
    with suppress(ValueError):  # there is a lower limit already, or this is macOS
        resource.setrlimit(resource.RLIMIT_AS, (limits.TEMPLATE_MEMORY, limits.TEMPLATE_MEMORY))
    processes.answer(_reply)


def _reply(setup: tuple[Any, ...], loss: str, roles: list[str], has_tools: bool, is_request: bool, rows: Any) -> Any:
    """The tokens that messages can't spell, each row's result, and what stopped the work, if anything did."""
    results: list[Any] = []
    try:
        _allow(limits.TEMPLATE_SECONDS)
        templates = _templates(*setup)
        tokens = sorted({token for each in templates.values() for token in each.tokens})
        for cells in rows:
            _allow(limits.TEMPLATE_SECONDS + _SECONDS_PER_CHARACTER * (size := sum(map(len, cells))))
            try:
                if (chat := conversation_of(cells, roles, has_tools)) is None:
                    results.append(None)
                    continue
                template = templates.get("tool_use" if chat.tools else "default") or templates["default"]
                template.sandbox.most = limits.TEMPLATE_CHARACTERS + _GROWTH * size
                rendered = template.apply(chat, loss, is_request)
                rendered.text.encode()
                results.append(tuple(rendered))
            except BadChat as bad:
                results.append([bad.column, bad.kind, bad.reason, bad.advice])
            except (UnicodeError, RecursionError) as error:
                kind = "nested too deeply" if type(error) is RecursionError else "a text has half of a character"
                results.append([None, kind, kind, ""])
        _allow(0)
        return tokens, results, None
    except BadTemplate as error:
        problem = str(error)
    except _TooSlow:
        problem = f"takes longer than the limit of {limits.TEMPLATE_SECONDS} seconds"
    except MemoryError:
        results, problem = [None] * len(results), f"needs more than the limit of {limits.TEMPLATE_MEMORY >> 30} GB"
    _allow(0)
    return [], results, problem


@lru_cache(maxsize=8)
def _templates(config: bytes, added: str, now: str | None) -> dict[str, Template]:
    tokens = json.loads(config)
    sources = {each["name"]: each["template"] for each in tokens.pop("chat_template")}
    return {name: Template(source, tokens, json.loads(added), now) for name, source in sources.items()}


def _allow(seconds: float) -> None:
    """Of CPU time. The second signal ends the process, if it is in one long call and can't take the first."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    signal.setitimer(signal.ITIMER_PROF, 2 * seconds)


def _give_up(*_: object) -> NoReturn:
    raise _TooSlow
