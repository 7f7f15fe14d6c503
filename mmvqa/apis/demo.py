"""The planted benchmark, end to end."""

from dataclasses import dataclass
from pathlib import Path

from mmvqa.apis.sweep import run_folder, set_everywhere, train_and_test
from mmvqa.audit.run import Outcome, audit
from mmvqa.audit.settings import Settings
from mmvqa.checkpoints.format import Checkpoint, read_checkpoint
from mmvqa.config.loading import load_config
from mmvqa.config.splits import Split, choose_split, datasets_of, read_split
from mmvqa.inference.inferencer import VideoQAInferencer
from mmvqa.io.files import write_json
from mmvqa.visualization.evidence import draw_comparison
from mmvqa.visualization.pictures import save_picture

METHODS = ("erm", "igv", "igv-sparse")
_EXAMPLES = 3


@dataclass(frozen=True)
class Demo:
    """What the demo found.

    Attributes:
        results: The content of ``results.json``.
        baselines: The mIoU of the whole video, and of a random span.
        audit: The audit of the three models, out of distribution.
        to_ask: A checkpoint, a video and a question to try ``mmvqa ask`` with.
        answer: That question's true answer.
    """

    results: dict[str, dict[str, float]]
    baselines: dict[str, float]
    audit: Outcome
    to_ask: tuple[Checkpoint, Path | None, str]
    answer: str | None


def _draw(path: Path, checkpoints: dict[str, Checkpoint], split: Split) -> None:
    records = split.records[:_EXAMPLES]
    videos = [Path(split.videos[record.video] or "") for record in records]
    answers = {}
    for method, checkpoint in checkpoints.items():
        ask = VideoQAInferencer(checkpoint, show_progress=False)
        asked = ask(videos, [record.question for record in records], return_datasamples=True)
        answers[method] = [sample.prediction for sample in asked["predictions"]]
    examples = [
        (record, video, {method: predictions[row] for method, predictions in answers.items()})
        for row, (record, video) in enumerate(zip(records, videos, strict=True))
    ]
    caption = (
        f"The first {_EXAMPLES} out-of-distribution videos, one frame per clip. Framed clips are "
        "the ones a model chose; erm reads them all. Blue line: the true evidence."
    )
    save_picture(draw_comparison(examples, caption), path)


def demo(seed: int, out: Path) -> Demo:
    """Generate the data, train each method, and audit them.

    It writes ``results.json``, ``evidence.png``, ``report.html`` and ``audit.json``.
    """
    results, checkpoints = {}, {}
    for method in METHODS:
        cfg = load_config(f"{method}_gcn_planted", data_root=out / "data")
        set_everywhere(cfg, {"dataset.seed": seed, "randomness.seed": seed})
        cfg.work_dir = run_folder(out, method, cfg)
        scores, read = train_and_test(cfg, ["test", "ood"], method)
        ood = scores["ood"]
        results[method] = {"id": scores["test"]["accuracy"], "ood": ood["accuracy"]}
        if "miou" in ood:
            results[method]["miou"] = ood["miou"]
        best = next(Path(cfg.work_dir).glob("best_*.pth"))
        checkpoints[method] = read or read_checkpoint(best)
        checkpoints[method].path = str(best)  # As ``out`` spells it, for the commands it prints.
    write_json(out / "results.json", results)

    split = read_split(choose_split(datasets_of(cfg), "ood"))
    _draw(out / "evidence.png", checkpoints, split)
    settings = Settings(data_root=out / "data", split="ood")
    outcome = audit(list(checkpoints.values()), out, settings, METHODS)
    first = split.records[0]
    return Demo(
        results=results,
        baselines={name: ood[f"miou/{name}"] for name in ("whole_video", "random_span")},
        audit=outcome,
        to_ask=(checkpoints["igv-sparse"], split.videos[first.video], first.question),
        answer=first.answer,
    )
