"""Store what this checkout's code writes: `python -m tests.release.write_fixtures FOLDER`."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from mmvqa import apis
from mmvqa.cli import main
from tests.toy import COLORS
from tests.videos import write_video

_TEXT = {"model.text_encoder": dict(type="mmvqa.WordEmbeddings", channels=4)}
_GRAPH = {
    "features.num_clips": 4,
    "model.backbone.hidden_channels": 4,
    "model.backbone.fusion": dict(inner_channels=8, chunks=2, rank=1),
}
_GROUNDING = _GRAPH | {"model.grounding.hidden_channels": 2, "model.bank_size": 8}
_QUERIES = {"model.confounders": dict(num_queries=2, num_layers=1, num_heads=1)}
_PIXELS = {
    "model.backbone": dict(channels=4, num_layers=1, num_heads=1, image_size=8, patch_size=4),
    "model.head.hidden_channels": 4,
}
METHODS = {
    "erm": ("erm_gcn_planted", _GRAPH),
    "igv": ("igv_gcn_planted", _GROUNDING),
    "igv-sparse": ("igv-sparse_gcn_planted", _GROUNDING),
    "confounder": ("confounder_vit-tiny_msvd", _PIXELS | _QUERIES),
    "confounder-sparse": ("confounder-sparse_gcn_planted", _GROUNDING | _QUERIES),
}
SPLITS = {"train": range(6), "val": range(6, 8), "test": range(8, 11)}


def config(method, data_root, work_dir):
    name, options = METHODS[method]
    cfg = apis.load_config(name, work_dir=work_dir, epochs=16, options=_TEXT | options)
    cfg.merge_from_dict({"randomness.seed": 0, "default_hooks.checkpoint.max_keep_ckpts": -1})
    cfg.merge_from_dict(
        {"optim_wrapper.optimizer.lr": 0.03, "default_hooks.evidence.num_examples": 0}
    )
    for split in SPLITS:
        loader = cfg[f"{split}_dataloader"]
        steps = loader.dataset.pipeline
        if cfg.features is None:
            steps[2].size, steps[3].size = 10, 8
        loader.batch_size = 4
        loader.dataset = dict(
            type="mmvqa.CustomDataset", data_root=str(data_root), split=split, pipeline=steps
        )
    return cfg


def audit(checkpoints, data_root, out):
    command = ["audit", *checkpoints, "--data-root", data_root, "--out", out]
    assert main(list(map(str, command))) == 0
    return json.loads(Path(out, "audit.json").read_text())


def write(work):
    for folder in ("data", "methods", "stopped"):
        Path(folder).mkdir()
    for split, numbers in SPLITS.items():
        rows = ["video,question,answer"]
        for n in numbers:
            shades = np.random.default_rng(n).integers(256, size=(4, 3))
            shades[n % 4] = shades[(n + 1) % 4] = list(COLORS.values())[n % 3]
            frames = np.broadcast_to(shades.repeat(2, 0)[:, None, None], (8, 16, 16, 3))
            write_video(Path("data", f"{n}.mp4"), frames.astype(np.uint8))
            rows += [f"{n},what color is it?,{list(COLORS)[n % 3]}", f"{n},who is there?,nobody"]
        Path("data", f"{split}.csv").write_text("\n".join(rows) + "\n")
    for method in METHODS:
        cfg = config(method, "data", work / method)
        stored = shutil.copy(apis.train(cfg), f"methods/{method}.pth")
        apis.test(cfg, stored, dump=f"methods/{method}.jsonl")
    shutil.copy(work / "igv-sparse" / "epoch_13.pth", "stopped")
    cfg = config("igv-sparse", "data", work / "igv-sparse")
    apis.test(cfg, work / "igv-sparse" / "epoch_16.pth", dump="stopped/epoch_16.jsonl")
    audit([f"methods/{method}.pth" for method in METHODS], "data", work)
    shutil.copy(work / "audit.json", ".")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(sys.argv[1]):
        os.environ["MMVQA_CACHE"] = scratch
        write(Path(scratch))
