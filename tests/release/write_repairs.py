"""Store repair files and their answers: `python -m tests.release.write_repairs FOLDER`."""

import json
import sys
from contextlib import chdir
from pathlib import Path

from mmvqa.apis import VideoQAInferencer
from mmvqa.checkpoints.loading import load_model
from mmvqa.checkpoints.repair_file import write_repair_file
from mmvqa.config.model_options import ModelOptions
from tests.release.test_formats import FIXTURES

CALIBRATE = {"type": "mmvqa.Calibrate", "fits": {"open": [0.5, -1], "choice": [2, 0.5]}}
DECLINE = {"type": "mmvqa.DeclineBelow", "confidence": 0.3}
PRIOR = {"type": "mmvqa.RemovePrior", "letters": {"3": [-0.5, -1, -2]}, "yes_no": [-0.2, -2]}
TURNED = [{"type": "mmvqa.Rotations"}, {"type": "mmvqa.AddLikelihood", "weights": [2, 0.3]}]
# Their paths are relative to the fixtures.
MODELS = {
    "checkpoint": ("format1/methods/igv.pth", ModelOptions(), [CALIBRATE, DECLINE]),
    "chat": (
        "3552a46/smolvlm",
        ModelOptions(evidence=False, dtype="float32", choice="letter", max_new_tokens=40),
        [*TURNED, PRIOR, CALIBRATE, {"type": "mmvqa.CheckPremise"}, DECLINE],
    ),
}


def answers(file):
    ask = VideoQAInferencer(file)
    options = None if ask.loaded.takes_options is False else [[], ["red", "green", "blue"]]
    return ask("format1/data/0.mp4", ["what color is the wall?"] * 2, options)["predictions"]


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).resolve()).mkdir(exist_ok=True)
    with chdir(FIXTURES):
        for name, (source, options, repairs) in MODELS.items():
            loaded, file = load_model(source, "cpu", options), folder / f"{name}.json"
            model = loaded.checkpoint or loaded.config
            write_repair_file(file, model, options, loaded.weights_hash(), repairs, {})
            file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
            file.with_suffix(".jsonl").write_text(
                "".join(f"{json.dumps(a)}\n" for a in answers(file))
            )
