"""``--imports``, by which a user lets a checkpoint's own components be built."""

import json
import sys

import pytest

from mmvqa.cli import main
from mmvqa.registry import MODELS
from tests.stored import CLIP, MODEL, edited

LAB = """
from mmvqa.models.backbones import GCNBlock
from mmvqa.registry import MODELS

print("importing")
MODELS.register_module("LabBlock", module=type("LabBlock", (GCNBlock,), {}))
"""


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """The stored model, with a backbone that only the module ``my_lab`` registers."""
    (tmp_path / "my_lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)
    changes = {"model.backbone.type": "mmvqa.LabBlock", "custom_imports": {"imports": ["my_lab"]}}
    yield str(edited(tmp_path / "lab.pth", changes))
    sys.modules.pop("my_lab", None)
    MODELS.module_dict.pop("LabBlock", None)


def test_ask_imports_what_the_user_names_and_nothing_that_the_checkpoint_does(checkpoint, capsys):
    question = [str(CLIP), "who is there?", "--json"]
    assert main(["ask", checkpoint, *question]) == 2
    assert "mmvqa.LabBlock" in capsys.readouterr().err and "my_lab" not in sys.modules
    assert main(["ask", checkpoint, *question, "--imports", "my_lab"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert main(["ask", str(MODEL), *question]) == 0
    assert answer == json.loads(capsys.readouterr().out)


def test_audit_takes_the_flag(checkpoint, toy, tmp_path, capsys):
    command = ["audit", checkpoint, "--data-root", str(toy), "--out", str(tmp_path / "audit")]
    command += ["--ann", str(toy / "val_qa.json")]
    assert main(command) == 2
    assert "mmvqa.LabBlock" in capsys.readouterr().err
    assert main([*command, "--imports", "my_lab"]) == 0
    assert json.loads((tmp_path / "audit" / "audit.json").read_text())["questions"] == 6


def test_app_takes_the_flag(checkpoint, monkeypatch):
    served = []

    def run_server(ask, *settings):
        served.append(type(ask.model.backbone).__name__)
        raise KeyboardInterrupt

    monkeypatch.setattr("mmvqa.app.server.run_server", run_server)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    assert main(["app", checkpoint]) == 2
    assert main(["app", checkpoint, "--imports", "my_lab"]) == 0
    assert served == ["LabBlock"]


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("projects/hme", "", 'module names, like projects.hme, not "projects/hme"'),
        ("broken_lab.py", "", "takes module names"),
        ("absent_lab.models", "", "There is no module absent_lab.models"),
        ("broken_lab", "import absent_lab", "broken_lab needs absent_lab"),
        ("broken_lab", "1 / 0", "Cannot import broken_lab: ZeroDivisionError"),
    ],
)
def test_a_module_that_cannot_be_imported_ends_in_one_message(
    name, source, message, tmp_path, monkeypatch, capsys
):
    (tmp_path / "broken_lab.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["ask", str(MODEL), str(CLIP), "who?", "--imports", name]) == 2
    assert message in capsys.readouterr().err
