"""`predict` reads a table in pieces, and gives what it gives for the whole table."""

import io
import os
import re
import threading
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

from contreason.tables.files import blocks, pieces, reading

pytestmark = pytest.mark.usefixtures("loans")

HEADER, ROWS = "id,age,job,income,applied\n", 300


def table(row="b{n},{age},clerk,{age}.5,2024-03-15", header=HEADER, **others):
    """A keyword such as `row_7` puts another text in that row's place."""
    rows = (others.get(f"row_{n}", row).format(n=n, age=15 + n % 60) for n in range(ROWS))
    return header + "".join(f"{text}\n" for text in rows)


@pytest.fixture
def in_pieces(cli, monkeypatch):
    def run(*words):
        with monkeypatch.context() as patch:
            patch.setattr(blocks, "BLOCK", 2000)
            patch.setattr(pieces, "ROWS", 40)
            return cli(*words)

    return run


def assert_alike(found, expected):
    """But for the progress bar, and for the last digit, which hangs on the size of a batch."""
    assert re.sub(r"(?m)^\d+ of \d+ (rows|MB).*\n", "", found.err) == expected.err
    assert found.code == expected.code
    if not expected.code:
        assert f"{ROWS} of {ROWS} rows" in found.err
        frames = (
            pd.read_csv(io.StringIO(side.out), dtype={"name": str}) for side in (found, expected)
        )
        pd.testing.assert_frame_equal(*frames, atol=2e-4)


READABLE = {
    "rows without names": table("{age},clerk,50,2024-03-15", HEADER[3:]),
    "a title, line ends of Windows, and a header again": "\ufeffLoans\n\n"
    + table(row_150=HEADER + "\nb,20,nurse,3,2024-01-01").replace("\n", "\r\n"),
    "cells of several lines": table(
        '"b{n}, the ""first""\n\nline, and\nmore",{age},clerk,50,2024-03-15'
    ),
    "an inch sign": table(row_20='5" nail,30,clerk,50,2024-03-15'),
    "a decimal comma shows once": table(
        'b,30,clerk,"45,500",2024-03-15', row_280='c,30,clerk,"7,5",2024-03-15'
    ),
    "a leading zero shows it": table(
        'b,30,clerk,"45,500",2024-03-15', row_280='c,30,clerk,"0,500",2024-03-15'
    ),
    "another column shows it": table(
        'b,30,clerk,"45,500",2024-03-15', row_280='c,"30,5",clerk,7,2024-03-15'
    ),
    "the day is first once": table("b,30,clerk,50,02/11/2024", row_280="c,30,clerk,50,13/11/2024"),
    "an untitled column fills late": table(
        "b,30,clerk,,50,2024-03-15",
        "id,age,job,,income,applied\n",
        row_280="c,30,clerk,x,50,2024-03-15",
    ),
    "warnings count each row once": table("b{n},{age},pilot {age},900,2024-03-15"),
}
FAULTY = {
    "line 282": table(row_280="c,30,clerk,50,2024-03-15,a,b,c,d"),
    "new.csv:282:1: error: this row has 3 cells": table(row_280="c,30,clerk"),
    "new.csv:282:12: error: 'lots'": table(row_280="c,30,clerk,lots,2024-03-15"),
    "new.csv:152:1: error: this quote is never closed": table(row_150='"c,30,clerk,5,2024-03-15'),
    "closed only on line 282": table(
        row_100='"c,30,clerk,5,2024-03-15', row_280='d",30,clerk,5,2024-03-15'
    ),
    "with a decimal comma, like the others": table(row_280='c,30,clerk,"7,5",2024-03-15'),
    "'$5' in column": table("b,30,clerk,$5,2024-03-15", row_280="c,30,clerk,€5,2024-03-15"),
    "day first, and with the month": table(
        "b,30,clerk,5,13/11/2024", row_280="c,30,clerk,5,11/13/2024"
    ),
    "new.csv:282:1: error: this file is not UTF-8": table(row_280="é,30,clerk,5,2024-03-15").encode(
        "latin-1"
    ),
}


@pytest.mark.parametrize("case", READABLE)
def test_pieces_give_what_the_whole_table_gives(cli, in_pieces, write, case):
    command = "predict", "run", write("new.csv", READABLE[case])
    whole = cli(*command)
    assert whole.code == 0, whole.err
    assert_alike(in_pieces(*command), whole)


@pytest.mark.parametrize("fault", FAULTY)
def test_a_late_fault_is_named_as_in_the_whole_table(cli, in_pieces, write, fault):
    command = "predict", "run", write("new.csv", FAULTY[fault])
    whole = cli(*command)
    assert fault in whole.err
    assert_alike(found := in_pieces(*command), whole)
    assert found.out == ""


def test_a_fault_after_some_results_leaves_no_output(in_pieces, write):
    write("new.csv", table(row_280="c,30,clerk,50,2024-02-31"))
    before = {*os.listdir(), write("out.csv", "earlier")}
    found = in_pieces("predict", "run", "new.csv", "--out", "out.csv", "--overwrite", "--json")
    assert (found.code, found.out, Path("out.csv").read_text()) == (2, "", "earlier")
    assert "new.csv:282:15: error: '2024-02-31'" in found.err
    assert set(os.listdir()) == before


def test_parquet_in_pieces(cli, in_pieces):
    frame = pd.read_csv(io.StringIO(table()), parse_dates=["applied"]).drop(columns="id")
    frame = frame.astype({"job": "category", "age": "Int64", "income": "float32"})
    frame.index, frame["note"] = pd.RangeIndex(7, 7 + ROWS, name="id"), 'a "b";\nc'
    frame.loc[200:220, ["age", "job", "income", "applied"]], frame.loc[250, "income"] = None, 900
    frame.to_parquet("new.parquet")
    whole = cli("predict", "run", "new.parquet", "--why")
    assert whole.out.splitlines()[-1].startswith("306,")
    assert_alike(in_pieces("predict", "run", "new.parquet", "--why"), whole)


def test_a_last_row_of_totals_is_named(in_pieces, write):
    found = in_pieces("predict", "run", write("new.csv", table() + "Total,,,99,\n"))
    assert "new.csv:302:1: warning: the last row looks like a total" in found.err


def test_json_in_pieces_is_one_object(in_pieces, write):
    rows = in_pieces("predict", "run", write("new.csv", table()), "--json").json["rows"]
    assert [row["name"] for row in rows] == [f"b{n}" for n in range(ROWS)]


def test_a_task_in_pieces(cli, in_pieces, write):
    rows = table("{age}.5,-{n}", "a_x,b_x\n")
    command = "predict", Path(__file__).parent.parent / "saved/v1/task", write("new.csv", rows)
    whole = cli(*command)
    assert whole.code == 0
    assert_alike(in_pieces(*command), whole)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(cli, in_pieces, write):
    os.mkfifo("pipe")
    threading.Thread(target=write, args=("pipe", table()), daemon=True).start()
    assert_alike(
        in_pieces("predict", "run", "pipe"), cli("predict", "run", write("a.csv", table()))
    )


def test_reading_takes_no_more_memory_for_a_longer_table(monkeypatch, write):
    monkeypatch.setattr(reading, "MAX_TABLE_MB", 0)
    for module in (blocks, pieces):
        monkeypatch.setattr(module, "BLOCK", 2**16)
    peaks = []
    for count in (4000, 40_000):
        write(
            "new.csv", HEADER + "".join(f"b{n},30,job {n},{n}.5,2024-03-15\n" for n in range(count))
        )
        tracemalloc.start()
        assert sum(len(piece.titles()) for piece in pieces.read_pieces("new.csv")) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_many_tables_here_and_on_a_cluster(cli, write):
    distributed = pytest.importorskip("distributed")
    write("in/bad.csv", table(row_7="c,30,clerk,lots,2024-03-15"))
    write("in/odd.csv", table(row_7="c,17,pilot,900,2024-03-15"))
    command = "predict", "run", "in/bad.csv", "in/odd.csv", "loans.csv", "--format", "parquet"
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        on_cluster = "--cluster", cluster.scheduler_address
        away = cli(*command, "--out", "away", *on_cluster)
        counts = cli("predict", "run", "loans.csv", "--out", "one", "--json", *on_cluster).json
    assert counts == {"out": "one", "files": [str(Path("one/loans.csv"))], "row_counts": [400]}
    for folder, found in {"away": away, "here": cli(*command, "--out", "here")}.items():
        assert (found.code, sorted(os.listdir(folder))) == (2, ["loans.parquet", "odd.parquet"])
        assert "in/bad.csv:9:12: error: 'lots'" in found.err
        assert "in/odd.csv:9:6: warning: 1 row has a category of 'job'" in found.err
        assert "no decision for 1 row of 'in/odd.csv'" in found.err
    pd.testing.assert_frame_equal(pd.read_parquet("away"), pd.read_parquet("here"))
