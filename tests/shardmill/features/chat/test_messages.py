"""Chats as people save them."""

import csv
import json

import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_jobs.convert import convert
from shardmill.errors import DataError, UsageError
from tests.support.chats import WITH_TOOLS, WITHOUT_SYSTEM, chat, jsonl, model, random_rows, shown, spec_of
from tests.support.conversions import examples, records, write

CALL = {"type": "function", "function": {"name": "look", "arguments": {"city": "Köln", "days": [1, 2]}}}
CALLING = [
    *chat("a"),
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "content": "b"},
    *chat("", "c")[1:],
]
TOOLS = [{"name": "look", "parameters": {"city": {"type": "string"}}}]
ROWS = [*({**row, "tools": None} for row in random_rows(20, 2)), {"messages": CALLING, "tools": TOOLS}]


def as_texts(rows):
    return [{key: json.dumps(each) if each else "" for key, each in row.items()} for row in rows]


def test_every_format_gives_the_same_records_and_serves_them(run, tmp_path):
    wanted = records(run(ROWS, WITH_TOOLS, tools="tools").path)
    table = pa.Table.from_pylist(ROWS)
    pq.write_table(table, tmp_path / "a.parquet")
    pd.DataFrame(ROWS).to_csv(tmp_path / "python.csv", index=False)
    with open(tmp_path / "json.csv", "w", newline="") as file:
        csv.writer(file).writerows([["Messages", "tools"], *(row.values() for row in as_texts(ROWS))])
    items = {key: [row[key] and list(map(json.dumps, row[key])) for row in ROWS] for key in ROWS[0]}
    pq.write_table(pa.table(items), tmp_path / "items.parquet")
    write(tmp_path / "array.json", json.dumps(ROWS, indent=2))
    files = [tmp_path / name for name in ("a.parquet", "python.csv", "json.csv", "items.parquet", "array.json")]
    for given in (*files, table, as_texts(ROWS[:9]) + [row | {"tools": row["tools"] or []} for row in ROWS[9:]]):
        dataset = run(given, WITH_TOOLS, tools="tools")
        assert records(dataset.path) == wanted, given
        assert dataset.encode(ROWS) == dataset.encode(table) == dataset.encode(table.to_pandas()) == wanted


def test_avro_numpys_printing_and_a_nested_place_are_read(run, tmp_path):
    rows = list(random_rows(5, 3))
    wanted = records(run(rows).path)
    fields = [{"name": name, "type": "string"} for name in ("role", "content")]
    messages = {"type": "array", "items": {"type": "record", "name": "message", "fields": fields}}
    with open(tmp_path / "a.avro", "wb") as file:
        fastavro.writer(
            file, {"type": "record", "name": "row", "fields": [{"name": "messages", "type": messages}]}, rows
        )
    pa.Table.from_pylist(rows).to_pandas().to_csv(tmp_path / "numpy.csv", index=False)
    assert records(run(tmp_path / "a.avro").path) == records(run(tmp_path / "numpy.csv").path) == wanted
    inside = [{"data": row} for row in rows]
    for given in (inside, pa.Table.from_pylist(inside)):
        dataset = run(given, **{"from": "data.messages"})
        assert records(dataset.path) == dataset.encode(inside) == wanted


def test_sharegpt_and_parts_of_text_are_the_same_chat(run):
    turns = [("human", "a"), ("function_call", json.dumps(CALL["function"])), ("observation", "b"), ("gpt", "c")]
    parts = [{"role": "User", "content": [{"type": "text", "text": "a"}], "tool_calls": []}, *CALLING[1:]]
    rows = [{"messages": each} for each in (CALLING, [{"from": who, "value": text} for who, text in turns], parts)]
    first, *others = examples(run(rows, WITH_TOOLS).path)
    assert '⟦<call>look{"city": "Köln", "days": [1, 2]}</call><|im_end|>⟧' in shown(first)
    assert others == [first, first]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_system_column_starts_the_chat_or_gets_a_notice(run, tmp_path, suffix):
    rules = ["Be brief.", "", None, "[1]"]
    opened = [
        {"messages": [*([{"role": "system", "content": rule}] if rule else []), *chat("a", "b")]} for rule in rules
    ]
    wanted = records(run(opened).path)
    rows = [{"system": rule, "messages": chat("a", "b")} for rule in rules]
    file, frame = tmp_path / f"a.{suffix}", pd.DataFrame(rows)
    frame.to_parquet(file) if suffix == "parquet" else frame.to_json(file, orient="records", lines=True)
    dataset = run(file, **{"from": ["system", "messages"]})
    assert records(dataset.path) == dataset.encode(rows) == wanted
    assert not dataset.manifest["notices"]
    [notice] = run(file).manifest["notices"]
    assert 'leaves out the column "system"' in notice and "2 chats" in notice


def test_a_system_column_is_no_prompt_and_no_chat_by_itself(run):
    keys = {"from": ["system", "messages"]}
    wanted = records(run([{"messages": [{"role": "system", "content": "s"}, *chat("a", "b")]}] * 2, loss="all").path)
    rows = [{"system": each, "messages": chat("a", "b")} for each in ("s", [{"type": "text", "text": "s"}])]
    assert records(run(rows, loss="all", **keys).path) == wanted
    with pytest.raises(DataError, match='line 3, column "messages".*required'):
        run([*rows, {"system": "s"}], required=True, **keys)


def test_columns_of_text_make_one_exchange(run, tmp_path):
    rows = [
        {"messages": chat("Add\n\n1 2", "3")},
        {"messages": [{"role": "system", "content": "s"}, *chat("[]", "007")]},
    ]
    wanted = records(run(rows).path)
    file = write(tmp_path / "a.csv", "rule,instruction,input,output\n,Add,1 2,3\ns,[],,007\n")
    roles = {"assistant": "output", "system": "rule", "user": ["instruction", "input"]}
    dataset = run(file, **{"from": roles})
    assert records(dataset.path) == wanted
    assert dataset.encode([{"instruction": "Add", "input": "1 2", "output": 3}]) == wanted[:1]
    asked = {name: each[0].tolist() for name, each in dataset.transform([{"instruction": "Hi"}]).items()}
    assert shown(asked) == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("Hello", 'not a list of messages: "Hello"'),
        ({"role": "user", "content": "a"}, "not a list of messages"),
        ([{"content": "a"}], "a message has no role"),
        ([{"role": "user", "text": "a"}], "a message has no content"),
        ([{"from": "Ann", "value": "a"}], 'an unknown role: "Ann"'),
        ([*chat("a"), {"role": "agent", "content": "b"}], 'a role is unknown: "agent"'),
        ([{"role": "user", "content": [{"type": "image"}]}], "a part that is not text"),
        (json.dumps(chat("\ud83d", "b")), "half of a character"),
        (CALLING, "tool calls, which the template would leave out"),
        (chat("a") * 2, 'the template refuses the chat: "Roles must alternate"'),
    ],
)
def test_a_bad_chat_is_listed_with_its_place_and_the_others_are_kept(run, tmp_path, cell, reason):
    dataset = run([{"messages": chat("a", "b")}, {"messages": cell}], WITHOUT_SYSTEM, {"max_rejects": 1})
    (reject,) = map(json.loads, (tmp_path / "out" / "rejects.jsonl").read_text().splitlines())
    assert (reject["line"], reject["column"], dataset.num_examples()) == (2, "messages", 1)
    assert reason in reject["reason"]
    with pytest.raises(DataError, match=r"\[0\]"):
        dataset.encode([{"messages": cell}])


def test_what_a_template_leaves_out_and_chats_with_no_answer_are_noticed(run):
    template = "{% for m in messages if m.role != 'system' %}{{ m.content }}<|im_end|>{% endfor %}"
    rows = [
        {"messages": [{"role": "system", "content": "rule"}, *chat("a", "b")]},
        {"messages": chat("a"), "tools": TOOLS},
    ]
    odd = {"messages": [{"role": "narrator", "content": "x"}, *chat("a", "b")]}
    dataset = run([*rows, {"messages": []}, odd], template, tools="tools")
    notices = " ".join(dataset.manifest["notices"])
    assert all(
        each in notices for each in ("for the tools", "for the system's message", "no token to learn", "unknown role")
    )
    assert examples(dataset.path)[2] == {}
    with pytest.raises(DataError, match="line 3.*required"):
        run([*rows, {"messages": []}], required=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"from": "message"}, '"message" is not a column. Did you mean "messages"'),
        ({"from": {"assistant": "a"}}, "needs the `user`'s column"),
        ({"tokenizer": "whitespace"}, "needs its model's tokenizer"),
        ({"label": True}, "label: a chat has none"),
        ({"lowercase": True}, "lowercase: needs `type"),
        ({"type": "text", "loss": "all"}, "loss: needs `type: chat`"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, keys, message):
    spec = spec_of(model(tmp_path / "model"))
    spec["features"]["ids"] |= keys
    with pytest.raises(UsageError, match=message):
        convert(jsonl(tmp_path / "a.jsonl", ROWS), tmp_path / "out", spec)


def test_nulls_and_weights_that_were_saved_as_text_mean_the_same(run):
    messages = chat("a", "b", "c", "d")
    messages[1] |= {"weight": "0", "tool_calls": "null"}
    (example,) = examples(run([{"messages": messages, "tools": "null"}], tools="tools").path)
    assert shown(example).count("⟦") == 1 and "⟦d<|im_end|>⟧" in shown(example)


def test_an_answers_column_may_repeat_the_prompt_without_its_system_message(run):
    row = {"prompt": [{"role": "system", "content": "s"}, *chat("a")], "chosen": chat("a", "b")}
    (example,) = examples(run([row], **{"from": ["prompt", "chosen"]}).path)
    assert shown(example).count("user\na") == 1 and "⟦b<|im_end|>⟧" in shown(example)
