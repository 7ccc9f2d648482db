"""Datasets whose examples are not rows, or whose records are stored another way."""

import numpy as np
import pytest

from tests.shardmill.report.pages import reported, text_of


def test_padding_is_not_taken_for_a_token(tmp_path):
    rows = {"ids": [[0, 7, 7], [7] * 5] * 2 + [[7]]}
    spec = {"features": {"ids": {"type": "int", "list": True}}, "pack": {"length": 10, "overflow": "whole"}}
    page = reported(tmp_path, rows, spec)
    assert page.bars("ids") == {"0": [f"{2 / 17:.1%}"], "7": [f"{15 / 17:.1%}"]}
    assert (page.figures("ids")["mean length"], page.figures("ids")["longest"]) == ("3.4", "5")
    assert text_of(page.part("padding")) == "Padding is 15% of train."
    assert sorted(row[0] for row in page.rows("examples")[1:]) == ["0 7 7 0 7 7 7 then 3 of padding", "7 " * 9 + "7"]


@pytest.mark.parametrize("output", [{}, {"record": "sequence_example", "container": "array_record"}])
def test_a_groups_stack_has_a_card_for_each_column_and_lengths_in_rows(tmp_path, output):
    user = np.repeat(np.arange(60), 6)
    step = np.tile(np.arange(6), 60)
    rows = {"user": user, "step": step, "cents": 1000.0 + step, "share": user / 100}
    features = {"x": {"type": "float", "from": ["cents", "share"]}, "user": {"type": "int"}}
    group = {"by": "user", "order_by": "step", "window": {"size": 6, "min_size": 2}}
    page = reported(
        tmp_path, rows, {"features": features, "group": group, "split": {"last": {"test": 1}}, "output": output}
    )
    assert [page.figures(name, "test")["max"] for name in ("x[cents]", "x[share]")] == ["1005", "0.59"]
    assert [page.figures("x[cents]", split)["longest"] for split in ("train", "test")] == ["5", "6"]
    assert page.findings["test drifts from train"]["x[share]"].startswith("mean length 6 rows, against 3.5")
    assert "split.last holds out the last rows" in text_of(page.part("findings"))
    assert page.rows("examples")[-1][0] == "1000 1001 1002 1003 1004 1005"


def test_a_list_of_frames_is_as_long_as_its_frames_are_many(tmp_path):
    rows = {"frames": [[[0.5, 1, 2]] * count for count in (1, 4)]}
    page = reported(tmp_path, rows, {"features": {"frames": {"type": "float", "shape": [None, 3]}}})
    assert page.figures("frames")["longest"] == "4" and "Length in steps" in text_of(page.cards["frames"])
