import argparse
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

import mmvqa
from mmvqa.cli import build_parser
from tests import flag_reference

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_docs_list_exactly_the_public_names():
    modules = pkgutil.walk_packages(mmvqa.__path__, "mmvqa.")
    public = {
        name
        for module in (import_module(found.name) for found in modules)
        for name in getattr(module, "__all__", ())
        if not isinstance(getattr(module, name), ModuleType)
    }
    rows = re.findall(r"^\| `mmvqa\S*` \|(.*)", (DOCS / "reference/api.md").read_text(), re.M)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == public


def links(page):
    """Yield the file and the anchor, which may be empty, of each link within the repository."""
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / file).resolve() if file else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    patterns = "*.md", "docs/**/*.md", "configs/**/*.md", "projects/**/*.md"
    for page in (page for pattern in patterns for page in ROOT.glob(pattern)):
        for target, anchor in links(page):
            assert target.exists(), (page, target)
            if anchor:
                prose = re.sub(r"```.*?```", "", target.read_text(), flags=re.S)
                headings = re.findall(r"^#+ (.*)", prose, re.M)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, (page, target, anchor)


def test_the_index_lists_every_page():
    listed = {target for target, _ in links(DOCS / "README.md")}
    assert listed == {page.resolve() for page in DOCS.glob("*/*.md")}


def test_the_page_of_commands_is_up_to_date():
    page = flag_reference.PAGE.read_text(encoding="utf-8")
    advice = f"{flag_reference.PAGE.name} is stale. Run `{flag_reference.REGENERATE}`."
    assert page == flag_reference.render(build_parser()), advice


def test_the_page_of_commands_lists_a_shared_flag_once():
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers()
    for name, port in ("one", 1), ("two", 2):
        command = commands.add_parser(name)
        command.add_argument("files", nargs="*")
        command.add_argument("--hidden", help=argparse.SUPPRESS)
        server = command.add_argument_group("the server")
        server.add_argument("--host", help="a <name>")
        server.add_argument("--port", metavar="N", default=port, help="its port")
    page = flag_reference.render(parser)
    assert "`mmvqa one [FILES...]`\n\n- `--port N`: its port (default: 1)\n" in page
    assert "### The server\n\nFor `one`, `two`:\n\n- `--host HOST`: a \\<name>\n" in page
    assert page.count("--host") == 1 and "--hidden" not in page
