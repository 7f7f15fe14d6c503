"""Store a table of results: `python -m tests.release.write_results FILE`."""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from mmvqa.apis import evaluate
from mmvqa.io.files import write_json
from tests.release.test_formats import FIXTURES


def results(out):
    """Return those of a checkpoint and a chat model, without this machine's paths."""
    models = ["format1/methods/igv.pth", "3552a46/smolvlm"]
    with chdir(FIXTURES):
        found = evaluate(
            models, ann="3552a46/open.csv", videos="format1/data", out=out, dtype="float32"
        )
    text = json.dumps(found).replace(str(out), "out").replace(f"{FIXTURES.absolute()}/", "")
    return json.loads(text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_json(Path(sys.argv[1]), results(folder))
