import io
import json

import numpy as np
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmvqa import apis
from tests.toy import COLORS, toy_config


def wall(picture):
    """Return the colour that the frames of a toy video have, or None if there are no frames."""
    pixels = np.asarray(Image.open(picture), int)[::4, ::4]
    counts = {name: (abs(pixels - rgb).max(2) < 20).sum() for name, rgb in COLORS.items()}
    return next((name for name, count in counts.items() if count > 1000), None)


def test_validation_and_tests_draw_each_question_on_its_own_video(toy, tmp_path):
    cfg = toy_config(toy, tmp_path / "run", options={"default_hooks.evidence.num_examples": 2})
    checkpoint = apis.train(cfg)
    events = EventAccumulator(str(next((tmp_path / "run").glob("*/vis_data")))).Reload()
    assert events.Tags()["images"] == ["evidence_0", "evidence_1"]
    for tag, color in zip(events.Tags()["images"], ("green", "blue"), strict=True):
        seen = [(e.step, wall(io.BytesIO(e.encoded_image_string))) for e in events.Images(tag)]
        assert seen == [(1, color), (2, color)]

    rows = json.loads((toy / "test_qa.json").read_text())[::-2]
    rows = [row | dict(id=f"../../{row['id']}") for row in rows]
    (toy / "test_qa.json").write_text(json.dumps(rows))
    shown = tmp_path / "a" / "b" / "shown"
    apis.test(cfg, checkpoint, show_dir=shown)
    index = list(map(json.loads, (shown / "index.jsonl").read_text().splitlines()))
    assert [entry["id"] for entry in index] == [row["id"] for row in rows]
    assert sorted((tmp_path / "a").rglob("*.png")) == [shown / e["picture"] for e in index]
    for entry in index:
        assert wall(shown / entry["picture"]) == list(COLORS)[int(entry["video"]) % 3]

    # A spliced question's clips come from several videos, so its own file's frames would mislead.
    loader = cfg.test_dataloader
    loader.dataset = dict(type="mmvqa.SplicedDataset", dataset=loader.dataset, num_others=1)
    apis.test(cfg, checkpoint, show_dir=shown)
    assert [wall(shown / entry["picture"]) for entry in index] == [None] * 4
