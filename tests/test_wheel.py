"""The wheel, used from outside the checkout, with neither MMAction2 nor decord, as on Arm."""

import json
import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
SOURCES = ("mmvqa", "configs", "tests", "benchmarks", "projects", "tools", "docs")
OUT_OF_REACH = ("__editable__", "mmvqa", "mmaction", "decord")

CHILD = """
_base_ = "mmvqa::igv/igv_gcn_planted.py"

_dataset = dict(sizes=dict(train=6, val=2, test=3))
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
default_hooks = dict(evidence=None)
"""

MAIN_PATH = """
import importlib.util, mmvqa
from mmvqa.apis import load_config
from mmvqa.cli import main

assert not importlib.util.find_spec("mmaction") and not importlib.util.find_spec("decord")
assert load_config("igv_hga_msvd").model.backbone.type == "mmvqa.HGA"
for command in (
    "train child.py --epochs 1 --work-dir .",
    "test child.py epoch_1.pth --work-dir .",
    "audit epoch_1.pth --data-root data/planted --out .",
    "ask epoch_1.pth data/planted/scene_0/videos/test_00000.mp4 what? --json",
):
    assert main(command.split()) == 0, command
print(mmvqa.__file__)
"""


def run(*arguments, **settings):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix() for path in found if path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """One built from the sdist, and one straight from the sources, as pip does from git."""
    source = tmp_path_factory.mktemp("source")
    # A copy, since an earlier build's list of files would hide what the settings leave out.
    for path in ROOT.iterdir():
        if path.name in SOURCES:
            litter = shutil.ignore_patterns("__pycache__")
            shutil.copytree(path, source / path.name, symlinks=True, ignore=litter)
        elif path.is_file():
            shutil.copy(path, source)
    run("-m", "build", "--no-isolation", "--outdir", "direct", "--wheel", cwd=source)
    run("-m", "build", "--no-isolation", "--outdir", "through_sdist", cwd=source)
    return [next(source.glob(f"{way}/*.whl")) for way in ("through_sdist", "direct")]


@pytest.fixture(scope="module")
def packages(wheels, tmp_path_factory):
    """A folder with the wheel installed, and links to this environment's other packages."""
    folder = tmp_path_factory.mktemp("packages")
    run("-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "-t", folder, wheels[0])
    for installed in filter(Path.is_dir, map(Path, site.getsitepackages())):
        for path in installed.iterdir():
            if not path.name.startswith(OUT_OF_REACH) and not (folder / path.name).exists():
                (folder / path.name).symlink_to(path)
    return folder


def test_both_wheels_hold_the_whole_package_and_nothing_else(wheels):
    expected = {name for name in files_in(ROOT / "mmvqa") if not name.startswith(".mim/")}
    expected |= {f".mim/configs/{name}" for name in files_in(ROOT / "configs")}
    expected |= {f".mim/tools/{name}" for name in files_in(ROOT / "tools")}
    expected |= {".mim/model-index.yml", "py.typed"}
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = {name for name in archive.namelist() if ".dist-info/" not in name}
        assert names == {f"mmvqa/{name}" for name in expected}


def test_the_installed_model_index_leads_to_installed_files(packages):
    folder = packages / "mmvqa" / ".mim"
    metafiles = yaml.safe_load((folder / "model-index.yml").read_text())["Import"]
    assert metafiles and [name for name in metafiles if not (folder / name).is_file()] == []


def test_the_installed_wheel_trains_tests_audits_and_answers(packages, tmp_path):
    (tmp_path / "child.py").write_text(CHILD)
    # -S leaves out this environment's site-packages, and with it the editable install.
    outside = dict(cwd=tmp_path, env=os.environ | dict(PYTHONPATH=str(packages)))
    assert "demo" in run("-S", packages / "bin" / "mmvqa", "--help", **outside)
    # As `mim train mmvqa` and `mim test mmvqa` start them.
    for command in ("train", "test"):
        usage = run("-S", packages / "mmvqa" / ".mim" / "tools" / f"{command}.py", "-h", **outside)
        assert f"usage: mmvqa {command}" in usage and "--launcher" in usage
    *_, answer, origin = run("-S", "-c", MAIN_PATH, **outside).splitlines()
    assert Path(origin) == packages / "mmvqa" / "__init__.py"
    assert len(json.loads(answer)["clip_scores"]) == 16
    assert json.loads((tmp_path / "metrics.json").read_text())["total"] == 3
    assert "<style>" in (tmp_path / "report.html").read_text()
