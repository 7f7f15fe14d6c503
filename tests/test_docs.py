import pkgutil
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

import mmvqa

ROOT = Path(__file__).parents[1]


def test_the_docs_list_exactly_the_public_names():
    modules = pkgutil.walk_packages(mmvqa.__path__, "mmvqa.")
    public = {
        name
        for module in (import_module(found.name) for found in modules)
        for name in getattr(module, "__all__", ())
        if not isinstance(getattr(module, name), ModuleType)
    }
    rows = re.findall(r"^\| `mmvqa\S*` \|(.*)", (ROOT / "docs" / "api.md").read_text(), re.M)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == public


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("configs/*/README.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, (page, file, anchor)
