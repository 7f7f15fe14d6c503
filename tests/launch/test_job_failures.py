"""When any process of a job ends, all the others do, and the cause is what is reported."""

import os
import signal
import socket

import pytest
from filelock import FileLock, Timeout

from mmvqa.cli import launch
from mmvqa.launch import nodes
from tests import jobs

# Takes the place of the command in each rank. Rank 1 does as told, and the others hang.
STAND_IN = """
import os, pathlib, time

def main(argv):
    from filelock import FileLock
    from mmvqa.cli import report

    folder, rank = pathlib.Path(__file__).parent, os.environ["RANK"]
    with FileLock(folder / f"{rank}.lock"):
        (folder / f"{rank}.started").touch()
        while rank != "1" or not (folder / "0.started").exists():
            time.sleep(0.02)
        return eval(os.environ["FAULT"])

if "RANK" in os.environ:
    import mmvqa.cli
    mmvqa.cli.main = main
"""
HANG = "time.sleep(600)"


def launch_briskly(processes):
    nodes._SECONDS_BETWEEN_BEATS, nodes._GRACE_SECONDS = 0.2, 0.3
    signal.signal(signal.SIGUSR1, lambda *_: setattr(nodes, "_SILENT_SECONDS", 0.5))
    return launch.main(["train", "config.py", str(processes)])


@pytest.fixture
def start(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STAND_IN)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def start_node(fault, node=0, nodes=1, **more):
        place = dict(NNODES=nodes, NODE_RANK=node, MASTER_ADDR="127.0.0.1", PORT=port)
        variables = dict(FAULT=fault, PYTHONPATH=tmp_path, **place) | more
        errors = tmp_path / f"errors{node}"
        return jobs.start(launch_briskly, 2 // nodes, errors=errors, **variables)

    return start_node


def both_started(folder):
    return len(list(folder.glob("*.started"))) == 2


def all_ended(folder):
    try:
        with FileLock(folder / "0.lock", timeout=0), FileLock(folder / "1.lock", timeout=0):
            return True
    except Timeout:
        return False


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("os.kill(os.getpid(), 9)", "rank 1 was killed by SIGKILL"), ("1 / 0", "ZeroDivisionError")],
)
def test_a_rank_that_fails_ends_the_job(start, tmp_path, fault, cause):
    assert jobs.finish(start(fault)) == [1]
    assert (tmp_path / "errors0").read_text().startswith("error: rank 1 ")
    assert cause in (tmp_path / "errors0").read_text()
    assert all_ended(tmp_path)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_ranks_end_with_the_launcher(start, tmp_path, sent, status):
    launcher = start(HANG)
    jobs.wait_until(lambda: both_started(tmp_path))
    assert not all_ended(tmp_path)
    os.kill(launcher.pid, sent)
    assert jobs.finish(launcher) == [status]
    jobs.wait_until(lambda: all_ended(tmp_path))
    assert "Traceback" not in (tmp_path / "errors0").read_text()


def test_a_mistake_on_one_node_is_reported_on_both(start, tmp_path):
    assert jobs.finish(*(start("report('No data.')", node, 2) for node in range(2))) == [2, 2]
    assert (tmp_path / "errors0").read_text().endswith("error: on node 1: No data.\n")
    assert (tmp_path / "errors1").read_text().endswith("error: No data.\n")
    assert all_ended(tmp_path)


@pytest.mark.parametrize(("lost", "sent"), [(1, signal.SIGKILL), (0, signal.SIGSTOP)])
def test_a_lost_node_ends_the_other(start, tmp_path, lost, sent):
    launchers = [start(HANG, node, 2) for node in range(2)]
    try:
        jobs.wait_until(lambda: both_started(tmp_path))
        os.kill(launchers[lost].pid, sent)
        os.kill(launchers[1 - lost].pid, signal.SIGUSR1)  # It need not wait a whole minute.
        assert jobs.finish(launchers[1 - lost]) == [1]
    finally:
        launchers[lost].kill()
    assert f"node {lost} no longer answers" in (tmp_path / f"errors{1 - lost}").read_text()
    jobs.wait_until(lambda: all_ended(tmp_path))


def test_a_port_in_use_is_named(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert jobs.finish(start(HANG, PORT=taken.getsockname()[1])) == [2]
    assert "Set another PORT" in (tmp_path / "errors0").read_text()


def test_a_node_rank_out_of_range_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("NNODES", "2")
    monkeypatch.setenv("NODE_RANK", "2")
    assert launch.main(["train", "config.py", "1"]) == 2
    assert "NODE_RANK must be from 0 to 1, not '2'" in capsys.readouterr().err
