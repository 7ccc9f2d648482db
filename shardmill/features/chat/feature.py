"""The feature type, and its keys."""

import json
import signal
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from shardmill import limits
from shardmill.errors import DataError, UsageError, quoted
from shardmill.features import processes
from shardmill.features.base import FeatureType
from shardmill.features.cells import Cells, RowErrors
from shardmill.features.chat.ids import ChatTokenizer, Rendered
from shardmill.features.text.subwords import added_tokens
from shardmill.kernels.records.encode import Values
from shardmill.kernels.strings import Strings, offsets_of, runs_of
from shardmill.manifest import read_own_file
from shardmill.rows import is_list, is_text
from shardmill.spec.feature import Exchange, Feature

if TYPE_CHECKING:
    from shardmill.features.fitted import Fitted

RENDERER = processes.Program("shardmill.features.chat.renderer", "runs the chat template")
_CHATS_AT_ONCE = 1024
_SYSTEM = "system"


def check_chat_keys(where: str, feature: Feature) -> None:
    if not feature.is_chat:
        if isinstance(feature.source, Exchange):
            raise UsageError(f"{where}.from: columns by role need `type: chat`.")
        return
    if not feature.pretrained:
        raise UsageError(f"{where}: a chat needs its model's tokenizer, as in `tokenizer: {{pretrained: NAME}}`.")
    for key in ("default", "take", "label", "weight"):
        if getattr(feature, key) not in (None, False):
            raise UsageError(f"{where}.{key}: a chat has none. `loss` says which of its tokens are learned.")


def setup_of(config: bytes, tokenizer: Any, now: str | None) -> tuple[bytes, str, str | None]:
    """What a process needs to make the template."""
    return config, json.dumps({each.content: each.special for each in added_tokens(tokenizer)}), now


def special_tokens(setup: tuple[Any, ...], where: str) -> list[str]:
    """Those that only the template may write. It raises for a template that fails on any chat."""
    tokens, _, problem = _ask(setup, "all", [], False, False, [])
    if problem:
        raise UsageError(f"{where}: the chat template {problem}.")
    return tokens


def _ask(*request: Any) -> Any:
    try:
        return processes.ask(RENDERER, *request)
    except processes.Ended as ended:
        if ended.code != -signal.SIGPROF:
            raise
        return [], None, f"takes longer than the limit of {limits.TEMPLATE_SECONDS} seconds"


class Chat(FeatureType):
    keys = frozenset(
        {"type", "from", "required", "tokenizer", "max_length", "pad_value"}
        | {"tools", "template", "loss", "too_long", "now"}
    )
    dtype = "int64"
    stacks = False
    takes_rows = True

    @classmethod
    def companions(cls, name: str) -> dict[str, dict[str, Any]]:
        return {f"{name}_loss": {"type": "int", "dtype": "int64", "shape": [None], "loss_of": name}}

    def describe(self, fitted: "Fitted") -> dict[str, Any]:
        ids = fitted.tokenizer(self.feature.pretrained or "", None).get_vocab().values()
        return super().describe(fitted) | {"shape": [None], "num_ids": max(ids) + 1, "unknown_id": -1}

    def of_rows(self, errors: RowErrors, fitted: "Fitted", lacking: Container[str]) -> list[Values]:
        feature, count = self.feature, len(errors.rows)
        setup, tokenizer = fitted.once((feature.pretrained, feature.template, feature.now), lambda: self._load(fitted))
        cells = list(zip(*(self._texts(column, errors) for column in feature.columns), strict=True))
        self._note_unused_system(errors)
        lengths, present = np.zeros(count, np.int64), np.zeros(count, np.bool_)
        ids, loss = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start in range(0, count, _CHATS_AT_ONCE):
            found = dict(self._rendered(setup, cells[start : start + _CHATS_AT_ONCE], start, errors))
            rows, chats = list(found), list(found.values())
            own, offsets = tokenizer.encode(chats)
            lengths[rows], present[rows] = np.diff(offsets), True
            ids.append(own)
            loss.append(tokenizer.mask(chats, own, offsets))
        if feature.required and self._main not in lacking:
            errors.add(np.flatnonzero(~present), self._main, "the value is missing, and the feature is required")
        columns, offsets = self._fitting([np.concatenate(ids), np.concatenate(loss)], lengths, errors)
        is_idle = present & errors.good & (np.diff(offsets_of(columns[1])[offsets]) == 0)
        text = f"{quoted(self.name)} has no token to learn in some chats"
        errors.note(np.flatnonzero(is_idle), text, "chat", advice="Only the assistant's turns are learned")
        return [Values(each, offsets, None if present.all() else present) for each in columns]

    def _load(self, fitted: "Fitted") -> tuple[Any, ChatTokenizer]:
        path, tokenizer = self.feature.pretrained or "", fitted.tokenizer(self.feature.pretrained or "", None)
        setup = setup_of(read_own_file(fitted.folder, self.feature.template or ""), tokenizer, self.feature.now)
        tokens = special_tokens(setup, f"features.{self.name}")
        return setup, ChatTokenizer(tokenizer, read_own_file(fitted.folder, path), tokens)

    @cached_property
    def _roles(self) -> list[str]:
        """Of the first columns, as far as they hold plain text. ShareGPT's files have one for the system."""
        feature = self.feature
        if isinstance(feature.source, Exchange):
            return feature.source.roles
        has_others = len(feature.columns) > 1 + (feature.tools is not None)
        return [_SYSTEM] if has_others and feature.columns[0].lower() == _SYSTEM else []

    @property
    def _main(self) -> str:
        """The column that stands for the whole chat. The system's can't, since a chat may lack it."""
        return self.feature.columns[self._roles.count(_SYSTEM)]

    def _note_unused_system(self, errors: RowErrors) -> None:
        for column, array in () if self._roles else errors.rows.columns.items():
            if column.lower() == _SYSTEM and column not in self.feature.columns and is_text(array.type):
                text = f"{quoted(self.name)} leaves out the column {quoted(column)}"
                advice = f"To start each chat with it, set `from: [{column}, {self._main}]`"
                errors.note(np.flatnonzero(Strings.from_arrow(array).lengths), text, "chat", advice=advice)

    def _texts(self, column: str, errors: RowErrors) -> list[str]:
        """Each cell as text, which is JSON for a list."""
        array = errors.rows.columns.get(column, pa.nulls(len(errors.rows)))
        if is_list(array.type):  # that SQL or a user's transform has made
            return [json.dumps(each, default=str) if each else "" for each in array.to_pylist()]
        return Cells(column, array, Feature(), self.options.missing, errors).text().fill_null("").to_pylist()

    def _rendered(self, setup: Any, cells: list[Any], start: int, errors: RowErrors) -> Iterator[tuple[int, Rendered]]:
        """Each row that is a good chat."""
        feature, rows = self.feature, errors.rows
        options = feature.loss or "assistant", self._roles, feature.tools is not None, rows.is_request
        _, results, problem = _ask(setup, *options, cells)
        if problem:
            row = start + len(results or ())
            place = f"{rows.file_of(row)}[{rows.lines[row]}]" if rows.is_request else ""
            place = place or f"{rows.file_of(row)}, line {rows.lines[row]}{'' if results is not None else ' or later'}"
            raise DataError(f"{place}: the chat template of {quoted(self.name)} {problem}.")
        remarks: dict[str, list[int]] = {}
        for row, result in enumerate(results, start):
            if type(result) is tuple:
                remarks.setdefault(result[4], []).append(row)
                yield row, result
            elif result:
                column, kind, reason, advice = result
                at_fault = self._main if column is None else feature.columns[column]
                errors.add(np.array([row]), at_fault, kind, advice, [reason].__getitem__)
        for remark in filter(None, remarks):
            errors.note(np.array(remarks[remark]), f"In {quoted(self.name)}, {remark}", "chat")

    def _fitting(self, columns: list[np.ndarray], lengths: np.ndarray, errors: RowErrors) -> tuple[Any, np.ndarray]:
        """What `too_long` leaves of the chats, and their offsets."""
        feature, offsets, most = self.feature, offsets_of(lengths), self.feature.max_length
        if most is None or not len(rows := np.flatnonzero(lengths > most)):
            return columns, offsets
        # A request is never left out, and a prompt that lost its end would ask for something else.
        if errors.rows.is_request:
            is_answered = [columns[1][start:stop].any() for start, stop in pairwise(offsets)]
            refused = [row for row in rows if feature.too_long != "cut" or not is_answered[row]]
            self._refuse(np.array(refused, np.int64), lengths, errors, "")
        elif feature.too_long == "drop":
            errors.leave_out(rows)
        elif feature.too_long != "cut":
            advice = "Set `too_long: drop` to leave such chats out, or `too_long: cut` to keep their starts"
            self._refuse(rows, lengths, errors, advice)
        kept = offsets_of(np.minimum(lengths, most))
        errors.cut[self.name] = lengths - np.diff(kept)
        places = runs_of(offsets[:-1], kept)
        return [each[places] for each in columns], kept

    def _refuse(self, rows: np.ndarray, lengths: np.ndarray, errors: RowErrors, advice: str) -> None:
        def reason(place: int) -> str:
            return f"the chat has {lengths[rows[place]]:,} tokens, and there is room for {self.feature.max_length:,}"

        errors.add(rows, self._main, "the chat is too long", advice, reason)
