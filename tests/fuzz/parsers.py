"""The fuzzer's targets. Each draws a damaged input for one kernel, and checks what must hold for any input."""

import io
import itertools
import json
import re
import zlib
from contextlib import suppress

import fastavro
import numpy as np

from shardmill.formats.records.avro_schema import root_of
from shardmill.kernels.parsers import avro, csv, jsonl, lists, numbers
from shardmill.kernels.parsers.times import DIRECTIVES, parse_times
from shardmill.kernels.parsers.words import split_words
from shardmill.kernels.records import decode
from shardmill.kernels.records.deflate import deflate_examples
from shardmill.kernels.records.frames import skip_frames
from shardmill.kernels.records.survey import steps_of, survey
from shardmill.kernels.strings import Strings
from tests.fuzz.mutants import changed, example_records, framed

_LINE_END = re.compile(rb"\r\n|\r|\n")
_DECIMAL = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NUMBERS = ["", "-0.123456", "12345678", "-1,234.5e-3", "true", "N/A", "1" * 810 + "e-790", "9007199254740993", "\xa05"]
_TIMES = ["2024-02-29T23:59:60.5+05:30", "Mon, 1 Jan 0001 12:00 pm UTC", "Feb 3, 9999", "1/2/69"]
_FORMATS = ["%Y-%m-%d", "%b %d, %Y", "%a, %d %b %Y", "%m/%d/%y"]
_LISTS = [
    "[[1, 2],\n[3]]",
    "[1. 2.]",
    "{a,NULL}",
    r"""('x', "\u00e9\ud83d\ude00\x41")""",
    '[{"a": {"b": [1]}, "c": "]"}, {"a": [[2]]}]',
    "[" * 64 + "1" + "]" * 64,
]
_TEXTS = [
    "",
    " two\twords\n",
    "é\xa0😀\x85\u1680\u2003—\u2028\u3000\x1c" * 9,
    "a " * 70,
    "a" * 62 + "\u205f" + "b" * 70,
]


def damaged_cells(rng, texts):
    cells = [text.encode() for text in rng.choices(texts, k=rng.choice([0, 1, 20]))]
    return Strings.of([changed(cell, rng) if rng.random() < 0.7 else cell for cell in cells])


def delimited(rng):
    """A parse that is stopped anywhere and resumed gives the same rows, and a scan counts the same lines."""
    dialect = csv.Dialect(
        rng.choice([",", ",", "\t", " ", "", "::", csv.SPACES]),
        rng.choice(['"', '"', ""]),
        skip_spaces=rng.random() < 0.2,
        columns=rng.randint(1, 4),
        pad=rng.random() < 0.5,
        trim=rng.random() < 0.2,
        escape=rng.choice([None, None, "backslash", "quoted"]),
        comment=rng.choice(["", "#"]),
        line_end=rng.choice(["\r", "\n", "\r\n"]),
    )
    cells = ["", "a", " 12 ", '"x"', '"a""b"', '"\r\n,"', r"\N", r"a\tb\\", "# c", "long " * 15]
    mark = " " if dialect.is_spaces else dialect.delimiter
    rows = (mark.join(rng.choices(cells, k=dialect.columns)) for _ in range(rng.choice([1, 3, 20, 300])))
    text = changed(dialect.line_end.join(rows).encode(), rng)
    data, names = np.frombuffer(text, np.uint8), csv.name_filter(["a", "x"])

    def found(*parts):
        rows = [row for part in parts for row in zip(part.lines.tolist(), *part.columns, strict=True)]
        return rows, [row for part in parts for row in part.bad_rows], parts[-1].open_quote_line

    first = csv.parse(data[: rng.randint(0, len(data))], False, dialect, 1, rng.choice([2, 1000]), names)
    rest = csv.parse(data[first.used :], True, dialect, first.next_line, len(data), names)
    assert found(first, rest) == found(csv.parse(data, True, dialect, 1, len(data), names))
    assert first.open_quote_line in (0, rest.open_quote_line)
    line_ends = len(_LINE_END.findall(text))
    assert csv.scans(data, dialect) == (scans := {state: csv.scan(data, dialect, state) for state in dialect.states})
    assert {each.lines for each in scans.values()} == {line_ends}
    counts = [lines for _, lines in csv.each_row(text.decode(errors="surrogateescape"), dialect, rng.randint(1, 9))]
    assert sum(counts) == len(text.splitlines())
    assert csv.escaped_lines(data, dialect, True, True)[0] <= line_ends + 1
    assert all(text[start:stop] in text.splitlines() for start, stop in csv.lines_of_names(text, ("a", "x"), '", '))


def number_cells(rng):
    """A plain number has Python's value, and no cell's value depends on its neighbours."""
    cells, style = damaged_cells(rng, _NUMBERS), numbers.Style(*rng.choice([".", ".,", ",.", ", ", ".'"]))
    for dtype in ("int64", "float32", "float64"):
        values, _ = numbers.parse_numbers(cells, dtype, style)
        alone = [numbers.parse_numbers(Strings.of([cell]), dtype, style)[0][0] for cell in cells]
        np.testing.assert_array_equal(values, np.array(alone, dtype))
    for cell, value in zip(cells, numbers.parse_numbers(cells, "float64", numbers.Style())[0], strict=True):
        assert not _DECIMAL.fullmatch(cell) or value == float(cell)
    kinds = numbers.traits(cells, style, numbers.Style(","))
    assert sum(count for _, _, count in numbers.tally(kinds)) == len(cells)


def time_cells(rng):
    """A cell has a value only if it is a time, and then the same one when it is alone."""
    own = "".join(rng.choices([" ", "-", *(f"%{letter}" for letter in DIRECTIVES)], k=rng.randint(1, 6)))
    cells, arguments = damaged_cells(rng, _TIMES), ([own, *_FORMATS], 1000 ** rng.randrange(4))
    ticks, status = parse_times(cells, *arguments)
    assert not ticks[status != numbers.OK].any()
    assert ticks.tolist() == [parse_times(Strings.of([cell]), *arguments)[0][0] for cell in cells]


def list_cells(rng):
    """Each level's lengths add up to the next level."""
    cells, mode = damaged_cells(rng, _LISTS), rng.randrange(8)
    parsed = lists.parse_lists(cells, rng.choice([1, 2, 3, 64]), mode, rng.choice(["", ".a", ".a.b", ".", "..a"]))
    totals = [len(cells), *(np.maximum(lengths, 0).sum() for lengths in parsed.lengths)]
    assert totals == [*map(len, parsed.lengths), len(parsed.values)]
    parsed.values.to_arrow().validate(full=True)
    assert lists.depths_of(cells, mode).max(initial=0) <= 64


def words(rng):
    """Text is split as Python splits it, and other bytes the same way whatever follows them."""
    texts = damaged_cells(rng, _TEXTS)
    found, firsts = split_words(texts)
    found = list(found.packed())
    for text, (start, stop) in zip(texts, itertools.pairwise(firsts), strict=True):
        assert found[start:stop] == list(split_words(Strings.of([text]))[0].packed())
        with suppress(UnicodeDecodeError):
            assert found[start:stop] == [word.encode() for word in text.decode().split()]


def _json_value(rng, depth=0):
    kind, size = rng.random() if depth < 4 else 1, rng.randrange(4)
    if kind < 0.2:
        return {key: _json_value(rng, depth + 1) for key in rng.sample(["a", "b", "é", "", "long " * 5], size)}
    if kind < 0.4:
        return [_json_value(rng, depth + 1) for _ in range(size)]
    return rng.choice([None, "", 1, -2.5e-30, True, float("nan"), float("-inf"), "x", 'a"\\\n\U0001f600' * 3])


def json_rows(rng):
    """A parse that is stopped anywhere and resumed finds the same rows, and takes each line that Python takes."""
    rows = [{key: _json_value(rng) for key in rng.sample("abcd", rng.randrange(4))} for _ in range(rng.choice([1, 20]))]
    place, line_end = rng.choice([jsonl.IN_LINES, jsonl.OUTSIDE]), rng.choice(["\r", "\n", "\r\n"])
    text = json.dumps(rows, indent=rng.choice([None, 1])) if place else "\n".join(map(json.dumps, rows))
    text = changed(text.replace("\n", line_end).encode(), rng)
    data = _alone(text)

    def found(*parts):
        bad = [(line, fault) for part in parts for line, _, fault in part.bad_rows]
        return [line for part in parts for line in part.lines.tolist()], bad, parts[-1].fault, parts[-1].next_line

    whole = jsonl.parse(data, True, 1, len(data) + 1, 1 << 30, 1000, place)
    limits = rng.choice([2, 1000]), rng.choice([5, 1000]), rng.choice([3, 1000])
    first = jsonl.parse(data[: rng.randint(0, len(data))], False, 1, *limits, place)
    if not first.fault:
        rest = jsonl.parse(data[first.used :], True, first.next_line, len(data) + 1, 1 << 30, 1000, first.place)
        assert found(first, rest) == found(whole)
    assert whole.fault or whole.used == len(data)
    for column in whole.columns.values():
        column.values.to_arrow().validate(full=True)
        assert column.counts.sum() == len(column.values)
    for line, _, fault in whole.bad_rows if place == jsonl.IN_LINES else ():
        with suppress(ValueError):  # a key with half an emoji is no JSON to us, and encoding it fails
            json.dumps(json.loads(_LINE_END.split(text)[line - 1].decode()), ensure_ascii=False).encode()
            assert fault != jsonl.NOT_JSON


def _avro_type(rng, depth=0):
    """A schema, and a function that draws a value of it."""
    name, size = f"n{rng.getrandbits(60)}", rng.choice([0, 1, 9, 33])
    simple = [
        ("null", lambda: None),
        ("double", rng.random),
        ("long", lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64)),
        ("bytes", lambda: rng.randbytes(rng.randrange(20))),
        ({"type": "fixed", "name": name, "size": size}, lambda: rng.randbytes(size)),
        ({"type": "enum", "name": name, "symbols": ["a", "b"]}, lambda: rng.choice("ab")),
        ({"type": "bytes", "logicalType": "decimal", "precision": 76}, lambda: b"\xff" * size + b"\x80"),
    ]
    if depth == 4 or rng.random() < 0.25 * depth:
        return rng.choice(simple)
    (first, draw), (second, draw_second) = _avro_type(rng, depth + 1), _avro_type(rng, depth + 1)
    record = {"type": "record", "name": name, "fields": [{"name": "a", "type": first}, {"name": "b", "type": second}]}
    return rng.choice(
        [
            (record, lambda: {"a": draw(), "b": draw_second()}),
            (["null", record], lambda: {"a": draw(), "b": draw_second()} if rng.random() < 0.8 else None),
            ({"type": "array", "items": first}, lambda: [draw() for _ in range(rng.randrange(4))]),
            ({"type": "map", "values": first}, lambda: {key: draw() for key in "xy"[: rng.randrange(3)]}),
        ]
    )


def avro_rows(rng):
    """What fastavro writes is read to its end. In damaged rows that are read, offsets stay within their values."""
    (schema, draw), rows, file = _avro_type(rng), rng.randint(1, 6), io.BytesIO()
    parsed, root = fastavro.parse_schema(schema), root_of(schema)
    for _ in range(rows):
        fastavro.schemaless_writer(file, parsed, draw())
    decoder = avro.AvroDecoder(root)
    assert decoder.decode(file.getvalue(), rows, 1 << 30)[1] == file.tell()

    def check(node, stored):
        length, ends, content = next(stored)
        below = [check(child, stored) for child in node.children]
        if node.kind in (avro.Kind.BYTES, avro.Kind.ARRAY):
            assert (np.diff(ends) >= 0).all() and ends[[0, length]].tolist() == [0, sum(below) + len(content)]
        elif node.kind == avro.Kind.UNION:
            assert np.bincount(ends[1:], minlength=len(below)).tolist() == below
        else:
            assert set(below) <= {length}
        return length

    for _ in range(10):
        with suppress(avro.BadAvro):
            data = changed(file.getvalue(), rng)
            stored, used = decoder.decode(_alone(data), rows, rng.choice([1, 30, 1 << 30]))
            assert 1 <= check(root, iter(stored)) <= rows and used <= len(data)


def _alone(data):
    """In an allocation of exactly its size, where `bytes` would have a zero after it."""
    return np.frombuffer(data, np.uint8).copy()


def _damaged_records(rng, share):
    chosen = rng.choices(example_records(), [5, 5, 5, 1], k=rng.choice([1, 2, 8]))
    return [changed(each, rng) if rng.random() < share else each for each in chosen]


def frames(rng):
    """The frames are those up to the first that is not what a writer would make of its record."""
    data = changed(b"".join(map(framed, _damaged_records(rng, 0.2))), rng)
    at, records = 0, []
    while data.startswith(frame := framed(data[at + 12 :][: int.from_bytes(data[at : at + 8], "little")]), at):
        at, records = at + len(frame), [*records, frame[12:-4]]
    found = decode.walk_frames(_alone(data))
    assert (list(found.records.packed()), found.consumed) == (records, at)
    assert skip_frames(data, at, False) == (0, at, len(records))
    rest, limit = data[rng.randint(0, len(data)) :], rng.randint(0, len(data))
    first, past, count = skip_frames(rest, limit, True)
    assert first <= min(limit, len(rest)) and (count < 0 or past >= max(first + 16 * count, min(limit, len(rest))))


def examples(rng):
    """Records that pass a survey can be decoded, and none reads differently for its neighbours."""
    items = _damaged_records(rng, 0.5)
    records = decode.Records.of(items)
    count, seen, _ = survey(records, rng.choice([4, 1 << 20]), rng.choice([2, 1000]))
    for each in seen:
        if each.is_sequence:
            values, counts, lengths = steps_of(records[:count], each)
            assert (len(values), len(counts)) == (counts.sum(), np.maximum(lengths, 0).sum())
    wanted = [decode.Wanted(each.name.decode(errors="surrogateescape"), each.dtype or "bytes") for each in seen]
    decode.Decoder(wanted).decode(records[:count])
    kinds = {"n": "int64", "x": "float32", "s": "bytes", "a": "int64", "b": "float32", "c": "bytes"}
    decoder = decode.Decoder([decode.Wanted(*each, rng.choice([None, None, None, 3])) for each in kinds.items()])

    def outcome(record):
        try:
            return repr([(values.tolist(), counts.tolist()) for values, counts in decoder.decode(record).values()])
        except decode.BadExample as error:
            return str(error)

    for row, item in enumerate(items):
        assert outcome(records[row : row + 1]) == outcome(decode.Records.of([item]))
        with suppress(decode.BadExample):
            decode.decode_any(item)


def deflate(rng):
    """zlib inflates it to the same bytes. Some inputs are longer than the window, a slice or a block."""
    parts = [*map(framed, _damaged_records(rng, 0.7)), framed(rng.randbytes(rng.choice([0, 300, 300, 40_000])))]
    size = rng.choices([100, 3000, 200_000, 1_500_000], [30, 60, 9, 1])[0]
    data = b"".join(rng.choices(parts, k=1 + size * len(parts) // sum(map(len, parts))))
    data = changed(data, rng) if rng.random() < 0.6 else data
    assert zlib.decompress(deflate_examples(_alone(data)).tobytes() + b"\x03\x00", -15) == data


TARGETS = {
    "csv": delimited,
    "numbers": number_cells,
    "times": time_cells,
    "lists": list_cells,
    "words": words,
    "json": json_rows,
    "avro": avro_rows,
    "frames": frames,
    "examples": examples,
    "deflate": deflate,
}
