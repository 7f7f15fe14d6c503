"""Each upstream fault, shown in a process without mmvqa, and then its repair."""

import json
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.hub import get_config
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import CheckpointLoader

from mmvqa.compat import toolboxes
from mmvqa.compat.cpu import CPUAmpOptimWrapper
from mmvqa.errors import UserError
from mmvqa.registry import MODELS, TRANSFORMS

needs_mmaction = pytest.mark.skipif(not find_spec("mmaction"), reason="mmaction2 is not installed")
without_gpu = pytest.mark.skipif(
    torch.cuda.is_available(), reason="a fault of machines with no GPU"
)

UNREPAIRED = """
import json, os, sys, types, torch, mmengine
from mmengine.dist import init_dist
from mmengine.hub import get_config
from mmengine.logging import HistoryBuffer
from mmengine.optim import AmpOptimWrapper

def config(base):
    open("child.py", "w").write(f"_base_ = {base!r}")
    mmengine.Config.fromfile("child.py")

def checkpoint():
    torch.save(HistoryBuffer([1.0], [1]), "own.pth")
    mmengine.runner.checkpoint.CheckpointLoader.load_checkpoint("own.pth")

def ddp():
    torch.distributed.init_process_group("gloo", "file://" + os.getcwd() + "/s", None, 1, 0)
    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1), device_ids=[0])

def mmpretrain_beside_pycocotools():
    for name in [name for name in sys.modules if name.startswith("mmpretrain.models")]:
        del sys.modules[name]
    import mmpretrain.utils.dependency as dependency
    dependency.WITH_MULTIMODAL = True
    import mmpretrain.models

def mmaction_with_drn():
    for name in ("mmaction.models.localizers.drn", "mmaction.models.localizers.drn.drn"):
        sys.modules[name] = types.SimpleNamespace(DRN=None)
    import mmaction.models

def hue():
    from mmaction.datasets.transforms import ColorJitter
    ColorJitter.adjust_hue(torch.ones(1, 1, 3).numpy(), -0.1)

os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
import mmengine.runner
faults = {}
for name, attempt in dict(
    mmvqa_config=lambda: config("mmvqa::igv/igv_gcn_msvd.py"),
    other_config=lambda: config("mmpretrain::_base_/default_runtime.py"),
    hub=lambda: get_config("mmpretrain::_base_/default_runtime.py"),
    checkpoint=checkpoint,
    drn=lambda: __import__("mmaction.models"),
    mmaction=mmaction_with_drn,
    mmpretrain=mmpretrain_beside_pycocotools,
    hue=hue,
    amp=lambda: AmpOptimWrapper(optimizer=None),
    init_dist=lambda: init_dist("pytorch", "gloo"),
    ddp=ddp,
).items():
    try:
        attempt()
    except Exception as error:
        faults[name] = repr(error)
import mmvqa.registry  # A toolbox that is imported already must be repaired too.
if "mmaction" in sys.modules:
    hue()
json.dump(faults, open("faults.json", "w"))
"""


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unrepaired")
    subprocess.run([sys.executable, "-c", UNREPAIRED], cwd=folder, check=True, capture_output=True)
    return json.loads((folder / "faults.json").read_text())


def test_configs_inherit_from_mmvqa_without_torch(faults, tmp_path):
    assert "does not support to load mmvqa" in faults["mmvqa_config"]
    (tmp_path / "child.py").write_text('_base_ = "mmvqa::igv/igv_gcn_msvd.py"')
    script = (
        "import mmvqa, mmengine, sys;"
        "cfg = mmengine.Config.fromfile('child.py', import_custom_modules=False);"
        "print(cfg.model.type, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [
        b"mmvqa.IGV",
        b"False",
    ]


def test_configs_inherit_from_other_toolboxes(faults, tmp_path):
    if not find_spec("pkg_resources"):
        assert "pkg_resources" in faults["other_config"] and "pkg_resources" in faults["hub"]
    (tmp_path / "child.py").write_text('_base_ = "mmpretrain::_base_/default_runtime.py"')
    assert Config.fromfile(tmp_path / "child.py").default_scope == "mmpretrain"
    assert get_config("mmpretrain::_base_/default_runtime.py").default_scope == "mmpretrain"


def test_mmpretrains_models_import(faults):
    assert "mmpretrain" in faults
    assert MODELS.build(dict(type="mmpretrain.ResNet", depth=18)).depth == 18


@needs_mmaction
def test_mmactions_models_import(faults):
    assert "localizers.drn" in faults["drn"]
    assert "timm" in faults["mmaction"] or "transformers" in faults["mmaction"]
    assert MODELS.get("mmaction.ResNet3d").__name__ == "ResNet3d"


@needs_mmaction
def test_color_jitter_turns_the_hue_both_ways(faults):
    assert "out of bounds for uint8" in faults["hue"]
    red, green, blue = 255 * np.eye(3).reshape(3, 1, 1, 3)
    third = 60.5 / 255  # OpenCV's circle has 180 steps, and MMAction2 scales by 255.
    turn = TRANSFORMS.get("mmaction.ColorJitter").adjust_hue
    np.testing.assert_array_equal(turn(red, third), green)
    np.testing.assert_array_equal(turn(red, -third), blue)
    np.testing.assert_array_equal(turn(blue, 120.5 / 255), green)


def test_mmengines_own_checkpoints_load(faults, tmp_path):
    assert "Weights only load failed" in faults["checkpoint"]
    torch.save(HistoryBuffer([1.0, 3.0], [1, 1]), tmp_path / "own.pth")
    assert CheckpointLoader.load_checkpoint(str(tmp_path / "own.pth")).mean() == 2


def test_the_stand_in_for_getattr_reaches_nothing_else(tmp_path):
    class LookUp:
        def __reduce__(self):
            return getattr, (HistoryBuffer, "__init__")

    torch.save(LookUp(), tmp_path / "bad.pth")
    with pytest.raises(pickle.UnpicklingError, match="may not look up"):
        torch.load(tmp_path / "bad.pth", weights_only=True)


@without_gpu
def test_mixed_precision_on_a_cpu(faults):
    assert "only available training on gpu" in faults["amp"]
    model = torch.nn.Linear(2, 2)
    with CPUAmpOptimWrapper(torch.optim.SGD(model.parameters())).optim_context(model):
        assert model(torch.ones(2)).dtype == torch.bfloat16


@without_gpu
def test_mmengine_alone_cannot_distribute_on_a_cpu(faults):
    """tests/cli/test_launch.py runs the repair."""
    assert any(word in faults["init_dist"] for word in ("NVIDIA", "_cuda_"))
    assert "device_ids" in faults["ddp"]


def test_a_missing_libgl_is_explained(monkeypatch):
    def fail(name):
        raise ImportError("libGL.so.1: cannot open shared object file")

    monkeypatch.setattr(toolboxes, "import_module", fail)
    with pytest.raises(UserError, match="apt-get install libgl1"):
        toolboxes.require_opencv()
