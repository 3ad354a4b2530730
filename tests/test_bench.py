"""The benchmark harness: agreement, caps, resuming, and sweeps on a cluster."""

import json
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from hedge import BudgetExceeded
from hedge.benchmarks import compare
from hedge.benchmarks.case import Case, Result, Settings
from hedge.benchmarks.report import write_report
from hedge.benchmarks.runner import run_case
from hedge.benchmarks.streams import planted
from hedge.benchmarks.sweep import jobs_of, saved_rows, suite_names, sweep
from hedge.classes import Monomials
from hedge.cli import main


def test_each_way_for_a_contender_to_end():
    def hog():
        held = np.ones(2**26)
        time.sleep(30 + held[0])

    def absent():
        raise ImportError

    def gives_up():
        raise BudgetExceeded("seconds", "")

    contenders = {
        "ours": lambda: Result(10**5000),
        "same": lambda: Result(10**5000),
        "wrong": lambda: Result(10**5000 + 1),
        "slow": lambda: time.sleep(60),
        "hog": hog,
        "absent": absent,
        "crashes": os.abort,
        "gives up": gives_up,
        "a double": lambda: Result(1e300),
    }
    *rows, gave_up, double = run_case(Case("c", lambda: contenders, seconds=1.5, memory=2**29))
    statuses = [row["status"].split(":")[0] for row in rows]
    assert statuses == ["ok", "ok", "disagrees", "time cap", "memory cap", "not installed", "error"]
    assert ["ratio" in row for row in rows[1:4]] == [True, False, True]
    assert gave_up["seconds"] < rows[3]["seconds"] == 1.5
    assert double["status"] == "disagrees"


def test_an_interrupted_sweep_resumes(tmp_path):
    def prepare(name):
        with (tmp_path / "ran").open("a") as file:
            file.write(name)
        return {"ours": lambda: Result(1.0)}

    def interrupt(rows):
        raise KeyboardInterrupt

    jobs = [("own", Case(f"{name}|<b>", partial(prepare, name))) for name in "ab"]
    with pytest.raises(KeyboardInterrupt):
        sweep(jobs, tmp_path, 1, on_case=interrupt)
    assert sweep(jobs, tmp_path, 1) == saved_rows(tmp_path)
    assert (tmp_path / "ran").read_text() == "ab"
    assert r"a\|\<b\>" in write_report(saved_rows(tmp_path), tmp_path).read_text()


def results(rows):
    return [
        (row["case"], row["contender"], row["status"], row["answer"], row["facts"]) for row in rows
    ]


def test_a_cluster_gives_the_serial_results_though_a_worker_dies():
    from distributed import LocalCluster

    jobs, killed = jobs_of(["explicit"], Settings(quick=True))[:3], []
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:

        def kill_a_busy_worker(_):
            busy = [
                worker.name for worker in cluster.scheduler.workers.values() if worker.processing
            ]
            if not killed:
                killed.append(cluster.workers[busy[0]].pid)
                os.kill(killed[0], 9)

        rows = sweep(jobs, scheduler=cluster.scheduler_address, on_case=kill_a_busy_worker)
    assert killed
    assert results(rows) == results(sweep(jobs, workers=1))


def test_compare():
    table, plot = compare(Monomials(6), planted(6, 200, 0.1), engines=["lazy", "explicit"])
    assert [(row["contender"], row["status"], row["rounds"]) for row in table] == [
        ("lazy", "ok", 200),
        ("explicit", "ok", 200),
    ]
    assert table[0]["answer"] == table[1]["answer"]
    assert len(plot.axes[0].patches) == 2


def test_the_command_on_a_users_class(capsys, tmp_path):
    arguments = [
        "--class",
        f"{Path(__file__).parent}/toys.py:TwoTerms",
        "--d",
        "3",
        "--rounds",
        "20",
        "--out",
        str(tmp_path),
    ]
    assert main(["bench", *arguments, "--json"]) == 0
    assert [row["status"] for row in json.loads(capsys.readouterr().out)["rows"]] == ["ok"] * 3
    assert "toys.py:TwoTerms(3)" in (tmp_path / "report.md").read_text()
    assert not list(tmp_path.glob("*.png"))  # No outside tool ran, so there is nothing to plot.


def test_a_class_that_cannot_be_played_is_an_error(capsys):
    assert main(["bench", "--class", "vertex-covers", "--d", "3"]) == 1
    assert "at least 5 vertices" in capsys.readouterr().err


def test_case_names_are_distinct(data):
    names = [(suite, case.name) for suite, case in jobs_of(suite_names() * 2, Settings(data))]
    assert len(set(names)) == len(names) > 100


def test_a_case_that_needs_a_missing_peer_says_so():
    (row,) = run_case(Case("peer", partial(__import__, "no_such_peer")))
    assert row["status"] == "not installed"
