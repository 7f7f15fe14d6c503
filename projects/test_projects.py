"""What holds for every project."""

import ast
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import pytest
import torch

from mmvqa.apis import load_config
from mmvqa.testing import tiny_model

FOLDER = Path(__file__).parent
PROJECTS = sorted(path.parent for path in FOLDER.glob("*/__init__.py"))


def private_imports(source: str, project: str) -> Iterator[str]:
    """Yield what the source takes from the checkout, beyond public names and its own project."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):  # Whole modules, whose use could not be checked.
            taken = [(alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            taken = [("." * node.level + (node.module or ""), alias.name) for alias in node.names]
        else:
            continue
        for module, name in taken:
            package = module.partition(".")[0]
            if package == "mmvqa":
                allowed = name in getattr(import_module(module), "__all__", ())
            else:
                is_inside = f"{module}.".startswith(f"projects.{project}.")
                is_library = package not in ("", "projects", "tests", "benchmarks", "tools")
                allowed = is_inside or is_library
            if not allowed:
                yield f"{module}.{name}".removesuffix(".")


@pytest.mark.parametrize("project", PROJECTS, ids=lambda path: path.name)
def test_a_project_imports_public_names_only(project: Path) -> None:
    for path in project.rglob("*.py"):
        assert list(private_imports(path.read_text(), project.name)) == [], path


def test_private_imports_are_found() -> None:
    source = (
        "from mmvqa.structures import Masked\n"
        "from mmvqa.structures.batch import Masked\n"
        "from projects.hme.memories import VideoMemory\n"
        "from projects.eigv import EIGV\n"
        "import torch, tests.toy\n"
        "def late(): import mmvqa.models\n"
    )
    found = ["mmvqa.structures.batch.Masked", "projects.eigv.EIGV", "tests.toy", "mmvqa.models"]
    assert list(private_imports(source, "hme")) == found


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/configs/*.py")), ids=lambda path: path.stem)
def test_a_config_imports_its_project_and_builds_a_class_of_it(path: Path) -> None:
    cfg, package = load_config(path), f"projects.{path.parents[1].name}"
    assert cfg.custom_imports.imports == [package]
    with torch.device("meta"):
        model = tiny_model(cfg.model, cfg.model.backbone)
    assert any(type(part).__module__.startswith(package) for part in (model, model.backbone))


@pytest.mark.parametrize("project", PROJECTS, ids=lambda path: path.name)
def test_a_readme_names_its_configs_and_links_to_files_that_exist(project: Path) -> None:
    text = (project / "README.md").read_text()
    for config in project.glob("configs/*.py"):
        assert config.name in text
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (project / link).exists(), link
