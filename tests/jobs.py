"""Jobs in processes of their own, which a test may kill. They fork from one warm process."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import time

import pytest
import torch

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.engine import FiniteLossHook
from tests.toy import toy_config

_PROCESSES = multiprocessing.get_context("forkserver")
_SLOW_IMPORTS = ["torch._dynamo", "torch.distributed.run", "torch.utils.tensorboard", "mmcv"]
_PROCESSES.set_forkserver_preload(["pytest", "mmvqa.apis.runs", *_SLOW_IMPORTS])
# Only a hang takes this long.
PATIENCE = 240


def _run(task, environment, errors):
    gc.freeze()  # A collection would copy every page that the fork shares.
    os.environ.update(environment, CUDA_VISIBLE_DEVICES="")
    if errors:
        os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT), 2)
    torch.set_num_threads(1)
    multiprocessing.set_start_method("fork", force=True)
    function, arguments = pickle.loads(task)
    result = function(*arguments)
    sys.exit(result if isinstance(result, int) else 0)


def start(function, *arguments, errors=None, **variables):
    """Call a function in a new process. If it returns a number, that is the exit status."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    task = pickle.dumps((function, arguments))
    process = _PROCESSES.Process(target=_run, args=(task, environment, errors))
    process.start()
    return process


def finish(*processes):
    """Return the exit statuses."""
    try:
        for process in processes:
            process.join(PATIENCE)
        return [process.exitcode for process in processes]
    finally:
        for process in processes:
            process.kill()


def on_ranks(count, function, *arguments):
    """Call a function on each rank, with what torchrun would give it, and return the statuses."""
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True)
    shared = dict(MASTER_ADDR="127.0.0.1", MASTER_PORT=store.port, WORLD_SIZE=count)
    shared["TORCHELASTIC_USE_AGENT_STORE"] = True
    ranks = [start(function, *arguments, RANK=n, LOCAL_RANK=n, **shared) for n in range(count)]
    return finish(*ranks)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it hangs"
        time.sleep(0.02)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def quick_config(*arguments, **settings):
    """A toy config that draws no pictures, and spares each dataset its garbage collection."""
    cfg = toy_config(*arguments, **settings)
    cfg.default_hooks.pop("evidence", None)
    cfg.train_dataloader.dataset.serialize_data = cfg.val_dataloader.dataset.serialize_data = False
    return cfg


def train(cfg, kill_at_step=None):
    cfg = cfg.copy()
    cfg.launcher = "pytorch" if int(os.environ.get("WORLD_SIZE", 1)) > 1 else "none"
    with pytest.MonkeyPatch.context() as patch:
        if kill_at_step is not None:
            patch.setattr(
                FiniteLossHook,
                "before_train_iter",
                lambda hook, runner, **_: runner.iter == kill_at_step and die(),
            )
        apis.train(cfg)


def assert_same_run(first, second):
    """Check that two work dirs have the same checkpoints, bit for bit, and no litter."""
    names = [
        sorted(file.name for file in folder.iterdir() if file.suffix in (".pth", ".partial"))
        for folder in (first, second)
    ]
    assert names[0] and names[0] == names[1]
    for name in names[0]:
        one, other = (read_checkpoint(folder / name) for folder in (first, second))
        for part in one.keys() & {"state_dict", "ema_state_dict"}:
            torch.testing.assert_close(one[part], other[part], rtol=0, atol=0)
        assert one.get("param_schedulers") == other.get("param_schedulers")
