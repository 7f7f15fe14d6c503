"""The planted benchmark, end to end."""

import json
from pathlib import Path

from mmvqa.apis.config import load_config
from mmvqa.apis.sweep import run_folder, set_everywhere, train_and_test
from mmvqa.io.files import atomic_write
from mmvqa.io.predictions import Prediction
from mmvqa.registry import DATASETS
from mmvqa.visualization.evidence import Example, draw_evidence

METHODS = ("erm", "igv", "igv-sparse")
_EXAMPLES = 3


def demo(seed: int, out: Path) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Generate the data, train each method, and write ``results.json`` and ``evidence.png``.

    Returns:
        The results, and the mIoU of two baselines: the whole video, and a random span.
    """
    results, predictions = {}, {}
    for method in METHODS:
        cfg = load_config(f"{method}_gcn_planted", data_root=out / "data")
        set_everywhere(cfg, {"dataset.seed": seed, "randomness.seed": seed})
        cfg.work_dir = run_folder(out, method, cfg)
        scores = train_and_test(cfg, ["test", "ood"], method)
        ood = scores["ood"]
        results[method] = {"id": scores["test"]["accuracy"], "ood": ood["accuracy"]}
        if "miou" in ood:
            results[method]["miou"] = ood["miou"]
        lines = Path(cfg.work_dir, "ood.jsonl").read_bytes().splitlines()
        predictions[method] = {p.id: p for p in (Prediction(**json.loads(row)) for row in lines)}
    with atomic_write(out / "results.json") as file:
        file.write(json.dumps(results, indent=2).encode() + b"\n")

    dataset = DATASETS.build({**cfg.test_dataloader.dataset, "split": "ood", "pipeline": []})
    items = [dataset.get_data_info(index) for index in range(_EXAMPLES)]
    examples = [
        Example(
            item["record"],
            Path(item["filename"]),
            {method: predictions[method][item["record"].id] for method in METHODS},
        )
        for item in items
    ]
    caption = (
        f"The first {_EXAMPLES} out-of-distribution videos, one frame per clip. "
        "Framed clips are the ones a model chose; erm reads them all."
    )
    draw_evidence(out / "evidence.png", examples, caption)
    return results, {name: ood[f"miou/{name}"] for name in ("whole_video", "random_span")}
