"""Repeated headers, totals, stray quotes and unread escapes: the same result wherever the file is cut."""

import gzip

import pytest

from tests.input_support import read


def read_at_every_cut(tmp_path, content, **options):
    whole = read(tmp_path, content, **options)
    for chunk_bytes in range(1, 20):
        assert read(tmp_path, content, chunk_bytes=chunk_bytes, **options) == whole
    assert read(tmp_path, gzip.compress(content.encode()), **options) == whole
    return whole


@pytest.mark.parametrize("again", ["tree,size", '"tree","size"', "\ufefftree,size", '\ufeff"tree","size"', "Tree,SIZE"])
def test_a_repeated_header_is_skipped(tmp_path, again):
    found = read_at_every_cut(tmp_path, f"tree,size\n{again}\nelm,1\n{again}\r\noak,2\n{again}")
    assert (found.rows, found.lines, found.notices) == ([["elm", "1"], ["oak", "2"]], [3, 5], "")
    assert found.notes[0].startswith("Skipped a repeat of the header: 3 lines, the first in")


def test_a_repeated_header_is_skipped_in_every_batch(tmp_path):
    found = read(tmp_path, ("a::b\n" + "1::2\n" * 999) * 300)
    assert (len(found.rows), {tuple(row) for row in found.rows}) == (999 * 300, {("1", "2")})
    assert "299 lines" in found.notes[0]


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        ("a,b\nx,y\na,b\n", {"repeated_headers": "keep"}, None),
        ("home,away\nhome,home\nhome,away\n", {}, None),
        ("2019,2020\n1,2\n2019,2020\n", {}, None),
        ("word\nelm\nword\n", {}, "the same as the header"),
        ("a,b\nx,y\nb,a\n", {}, "in another order"),
    ],
)
def test_a_row_that_may_be_data_is_kept(tmp_path, content, options, note):
    found = read_at_every_cut(tmp_path, content, **options)
    assert len(found.rows) == 2
    assert [note in each for each in found.notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("ending", "is_total"),
    [
        ("Total;7,5;60\n", True),
        ("GRAND TOTAL:;;60\n;;\n\n\n\n\nSource: us\n", True),
        (";7,5;60", True),
        ("All;7,5;60\n", True),
        (";7;61\n", False),
        ("Total;7,5;60\nyew;1;1\n", False),
        ("total;n/a;none\n", False),
    ],
)
def test_a_last_row_that_sums_the_others_is_kept_with_a_notice(tmp_path, ending, is_total):
    found = read_at_every_cut(tmp_path, "tree;size;n\nelm;1,5;10\noak;2;20\nash;4;30\n" + ending)
    assert found.lines[:4] == [2, 3, 4, 5]
    assert ["total of the others" in note and "line 5" in note for note in found.notes] == [True] * is_total


def test_only_quotes_that_join_whole_rows_get_a_notice(tmp_path):
    (note,) = read_at_every_cut(tmp_path, 'a,b,c\n1,x,2\n3,"y,4\n5,z",6\n').notes
    assert "line 3" in note
    assert not read_at_every_cut(tmp_path, 'a,b\n1,"Hello\nworld, again"\n2,"two\nlines"\n').notes


def test_unread_escapes_get_a_notice_and_paths_do_not(tmp_path):
    (note,) = read_at_every_cut(tmp_path, "a\tb\n1\tx\n2\t\\N\n3\tx\\ny\n").notes
    assert "2 lines" in note
    assert "line 3" in note
    assert len(read_at_every_cut(tmp_path, "a,b\n1,\\N\n").notes) == 1
    assert not read(tmp_path, "a\tb\n1\tC:\\Users\\new\n").notes
    assert not read(tmp_path, "a\tb\n1\t\\N\n", missing=["\\N"]).notes
