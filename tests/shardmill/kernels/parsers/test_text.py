import csv
import io
import random
import re
import sys
from decimal import Decimal

import numpy as np
import pytest

from shardmill.kernels.parsers import csv as csv_kernel
from shardmill.kernels.parsers.numbers import MISSING, NOT_A_NUMBER, NOT_WHOLE, OK, OUT_OF_RANGE, Style, parse_numbers
from shardmill.kernels.parsers.words import split_words
from shardmill.kernels.strings import Strings

PLAIN = Style()


def parsed(texts, dtype, style=PLAIN):
    values, status = parse_numbers(Strings.of(texts), dtype, style)
    return values, [OK] * len(texts) if status is None else status.tolist()


def test_words_are_those_of_str_split():
    rng = random.Random(0)
    spaces = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
    letters = [*"ab\0é北😀\u200b\u180e\u3001\xa1\ufeff"]
    texts = [
        "".join(rng.choices(rng.choice([spaces, letters, spaces + letters]), k=rng.randrange(12))) for _ in range(3000)
    ]
    texts += ["x" * size + space + "y" for size in range(60, 66) for space in spaces]  # across the end of a block
    texts.append("".join(chr(code) for code in range(0xD800)))
    words, firsts = split_words(Strings.of(texts))
    flat = [word.decode() for word in words.packed()]
    assert [flat[start:stop] for start, stop in zip(firsts, firsts[1:], strict=False)] == [
        text.split() for text in texts
    ]


def test_floats_are_pythons_rounded_to_float32():
    rng = random.Random(1)
    texts = ["inf", "-Infinity", "-0.0", ".5", "5.", "1e-60", "0e999999999999", "0." + "0" * 900 + "1e901", "1" * 38]
    for _ in range(20_000):
        low = np.uint32(rng.randrange(0x7F000000)).view(np.float32)
        tie = (Decimal(float(low)) + Decimal(float(np.nextafter(low, np.float32("inf"))))) / 2
        plain = rng.uniform(-1, 1) * 10 ** rng.randrange(-12, 12)
        texts += [f"{tie:.{rng.randrange(5, 28)}e}", repr(plain), f"{plain:.{rng.randrange(9)}f}"]
    values, status = parsed(texts, "float32")
    assert set(status) == {OK}
    assert values.tobytes() == np.array([float(text) for text in texts]).astype(np.float32).tobytes()


def test_doubles_are_pythons():
    rng = random.Random(4)
    texts = ["-inf", "-0.0", "9007199254740993", "9007199254740995", "1e23", "4.35e-320", "1" * 38]
    for _ in range(20_000):
        low = rng.uniform(-1, 1) * 10 ** rng.randrange(-8, 25)
        tie = (Decimal(low) + Decimal(float(np.nextafter(low, np.inf)))) / 2
        texts += [f"{tie:.{rng.randrange(15, 21)}e}", repr(low), f"{low % 1000:.{rng.randrange(6)}f}"]
    values, status = parsed(texts, "float64")
    assert set(status) == {OK}
    assert values.tobytes() == np.array([float(text) for text in texts]).tobytes()


def test_integers_are_exact_or_refused():
    rng = random.Random(2)
    texts = [str(edge + step) for edge in (-(2**63), 2**63, 2**53, 10**18, 10**19, 2**64) for step in (-1, 0, 1)]
    for _ in range(20_000):
        digits = str(rng.getrandbits(rng.randrange(1, 70)))
        texts.append(
            rng.choice(["", "-", "+", " 00"]) + digits + rng.choice(["", "", ".0", ".5", "e1", "0e-1", "e-2", ".000 "])
        )
    values, status = parsed(texts, "int64")
    for text, value, found in zip(texts, values.tolist(), status, strict=True):
        exact = Decimal(text)
        if exact == int(exact) and -(2**63) <= exact < 2**63:
            assert (value, found) == (exact, OK), text
        else:
            assert found in (NOT_WHOLE, OUT_OF_RANGE), text


@pytest.mark.parametrize(
    "texts, expected",
    [
        (["", " ", "NA", "n/a", "NaN", "NULL", "#N/A", "-", ".", "None", "\\N", "?", "#DIV/0!", "—"], MISSING),
        (
            ["+", ",", "e5", "1e", "1e+", "1_000", "0x10", "1 2", "1,5", "--1", "1.2.3", "Nine", "-true", "٣"],
            NOT_A_NUMBER,
        ),
        (["1e39", "-3.5e38", "1e999"], OUT_OF_RANGE),
    ],
)
def test_cells_that_are_no_float_say_why(texts, expected):
    assert parsed(texts, "float32")[1] == [expected] * len(texts)


def test_short_cells_of_any_bytes_parse_as_python_or_not_at_all():
    rng = random.Random(3)
    texts = [
        bytes(rng.choices(b"0123456789" * 3 + b"..-/:\xb0\xba\xff", k=rng.randrange(1, 11))) for _ in range(50_000)
    ]
    number = rb"-?(\d+\.?\d*|\.\d+)"
    for dtype, form in (("float32", number), ("float64", number), ("int64", rb"-?(\d+\.?0*|\.0+)")):
        values, status = parsed(texts, dtype)
        assert [found == OK for found in status] == [bool(re.fullmatch(form, text)) for text in texts]
        good = [place for place, found in enumerate(status) if found == OK]
        assert values[good].tolist() == np.array([float(texts[place]) for place in good]).astype(dtype).tolist()


def test_thousands_marks_must_group_rightly():
    values, status = parsed(["1.350,25", "12.34.567", "3,5", "1.23", "0.123", "1234.567"], "float32", Style(",", "."))
    assert values[:3].tolist() == [1350.25, 1234567, 3.5]
    assert status == [OK] * 3 + [NOT_A_NUMBER] * 3


def random_table(rng):
    cells = [
        "",
        "a",
        '5" nail',
        '"a,b"',
        '"a""b"',
        '"\r\n"',
        '"x\n\ry"',
        '""',
        '""""',
        "北京",
        "long " * 9,
        '"' + "q," * 20 + '"',
    ]
    lines = ["x," + ",".join(rng.choices(cells, k=2)) + rng.choice(["\n", "\r\n", "\r"]) for _ in range(30)]
    return "".join(lines)


def rows_and_lines(text):
    reader, line, found = csv.reader(io.StringIO(text, newline="")), 1, []
    for row in reader:
        found.append((line, row))
        line = reader.line_num + 1
    return found


DIALECT = csv_kernel.Dialect(",", '"', columns=3)


@pytest.mark.parametrize("seed", range(10))
def test_a_table_stopped_at_any_byte_gives_pythons_rows_and_lines(seed):
    text = random_table(random.Random(seed))
    data = np.frombuffer(text.encode(), np.uint8)
    for cut in range(len(data)):
        first = csv_kernel.parse(data[:cut], False, DIALECT, 1, 100)
        rest = csv_kernel.parse(data[first.used :], True, DIALECT, first.next_line, 100)
        found = [
            (line, [cell.decode() for cell in cells])
            for part in (first, rest)
            for line, *cells in zip(part.lines.tolist(), *part.columns, strict=True)
        ]
        assert found == rows_and_lines(text)


@pytest.mark.parametrize("seed", range(10))
def test_a_long_table_gives_pythons_rows_wherever_the_tokenizers_windows_end(seed):
    rng = random.Random(seed)
    text = "".join(random_table(rng) for _ in range(100)) + f'x,"{"y" * 9000}""",{"z" * 9000}'
    parsed = csv_kernel.parse(np.frombuffer(text.encode(), np.uint8), True, DIALECT, 1, 10_000)
    rows = zip(parsed.lines.tolist(), *parsed.columns, strict=True)
    assert [(line, [cell.decode() for cell in cells]) for line, *cells in rows] == rows_and_lines(text)
    assert [cells for cells, _ in csv_kernel.each_row(text, DIALECT, 3)] == [row for _, row in rows_and_lines(text)]


@pytest.mark.parametrize("size", [0, 1, 31, 32, 63, 64, 200])
def test_a_row_is_like_the_header_whatever_the_size_of_its_names(size):
    data, names = np.frombuffer(f"1,2,3\na,b,{'n' * size}\n".encode(), np.uint8), ["a", "b", "n" * size]
    parsed = csv_kernel.parse(data, True, DIALECT, 1, 10, csv_kernel.name_filter(names))
    assert parsed.marked(csv_kernel.LIKE_HEADER).tolist() == [1]


@pytest.mark.parametrize("seed", range(10))
def test_a_scan_from_any_line_finds_the_next_row_that_python_does(seed):
    text = random_table(random.Random(seed))
    lines = [line.encode() for line in io.StringIO(text, newline="")]
    row_lines = [line for line, _ in rows_and_lines(text)] + [len(lines) + 1]
    for index in range(len(lines)):
        before = csv_kernel.scan(b"".join(lines[:index]), DIALECT, csv_kernel.BETWEEN_ROWS)
        after = csv_kernel.scan(b"".join(lines[index:]), DIALECT, before.ends_in)
        next_row = min(line for line in row_lines if line > index)
        assert before.lines + after.lines_before_first_row + 1 == next_row
        assert after.first_row == sum(map(len, lines[index : next_row - 1]))


@pytest.mark.parametrize("mark", ".,")
def test_floats_of_two_words_are_pythons(mark):
    chance, cells = random.Random(0), []
    for _ in range(20_000):
        digits = "".join(chance.choices("0123456789", k=chance.randint(6, 17)))
        for other in chance.choices([mark] * 9 + [*"-e x:/é"], k=chance.choice([0, 1, 1, 1, 1, 2])):
            digits = digits[: (place := chance.randint(0, len(digits)))] + other + digits[place:]
        cells.append(chance.choice(["", "-"]) + digits)
    values, status = parse_numbers(Strings.of(cells), "float64", Style(mark))
    for cell, value, own in zip(cells, values.tolist(), status.tolist(), strict=True):
        try:
            expected = float(cell.replace(mark, "."))
        except ValueError:
            assert own, cell
        else:
            assert repr(value) == repr(expected), cell
