"""Store fine-tuned checkpoints and kept answers: `python -m tests.release.write_answers FOLDER`."""

import os
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

from mmvqa import apis
from mmvqa.cli import main
from tests.chat_server import chat_server, completion
from tests.pretrained import write_tiny
from tests.tuning import tuning_config

DATA = "../format1/data"
TUNED = {
    "blip": ("igv_blip_msvd", "open"),
    "blip-choice": ("erm_blip_msvd", "choice"),
    "smolvlm": ("confounder_smolvlm_msvd", "open"),
    "smolvlm-choice": ("igv_smolvlm_msvd", "choice"),
}
TABLES = ("csv", "tsv", "xlsx", "parquet")
# Requests are kept under their address, so this one stays the same. It is never connected to.
ADDRESS = "http://127.0.0.1:8000/v1"
ASKED = {
    "checkpoint": ["../format1/methods/igv.pth"],
    "pretrained": ["blip", "--no-evidence", "--dtype", "float32"],
    "server": ["my/model", "--endpoint", ADDRESS, "--frames", "2"],
}
STAMP = "mmvqa.inference.old_partial.file_stamp"


def tuned_config(name, work_dir):
    config, kind = TUNED[name]
    cfg = tuning_config(lambda family: family, config, DATA, work_dir, epochs=120)
    cfg.merge_from_dict({"optim_wrapper.optimizer.lr": 0.01, "train_cfg.val_interval": 120})
    if "grounding" in cfg.model:
        cfg.merge_from_dict({"model.grounding.hidden_channels": 2, "model.bank_size": 8})
    for split in ("train", "val", "test"):
        dataset = dict(type="mmvqa.CustomDataset", ann_file=f"../../3552a46/{kind}.csv")
        cfg[f"{split}_dataloader"].dataset.update(dataset)
    return cfg


def ask_table(name, out):
    return main(["ask", *ASKED[name], "--table", "open.csv", "--videos", DATA, "--out", str(out)])


def audit(out):
    flags = ["--ann", "choice.csv", "--videos", DATA, "--scenes", "colors", "--out", str(out)]
    return main(["audit", *ASKED["server"], *flags])


def size_as_stamp(path):
    """A file's real stamp holds its inode, which no checkout keeps."""
    return path.stat().st_size if path.is_file() else None


def write_questions():
    rows = [f"{n},what color is it?,{['red', 'green', 'blue'][n % 3]}" for n in range(4)]
    Path("open.csv").write_text("\n".join(["video,question,answer", *rows, ""]))
    rows = [f"{row},red|green|blue" for row in rows]
    Path("choice.csv").write_text("\n".join(["video,question,answer,options", *rows, ""]))


def write(work):
    write_questions()
    for family in ("blip", "smolvlm"):
        write_tiny(family, family, 0.5)
    for folder in ("tuned", "tables", "partial", "audit"):
        Path(folder).mkdir()
    for name in TUNED:
        cfg = tuned_config(name, work / name)
        last = shutil.copy(apis.train(cfg), f"tuned/{name}.pth")
        apis.test(cfg, last, dump=f"tuned/{name}.jsonl")
    for suffix in TABLES:
        apis.test(cfg, last, dump=f"tables/dump.{suffix}")
        assert ask_table("checkpoint", f"tables/asked.{suffix}") == 0

    def reply(number, text, images):
        return completion("ABC"[number % 3] if "letter" in text else ["Red", "green"][number % 2])

    with chat_server(reply, stands_for=ADDRESS):
        assert audit(work / "audit") == 0
        for file in ("replies.jsonl", "audit.json"):
            shutil.copy(work / "audit" / file, "audit")
        # The journal as it is just before a run ends, and removes it.
        unlink = Path.unlink

        def keep(path, missing_ok=False):
            with suppress(FileNotFoundError):
                path.name.endswith("jsonl.partial") or unlink(path)

        with patch(STAMP, size_as_stamp):
            for name in ASKED:
                with patch.object(Path, "unlink", keep):
                    assert ask_table(name, f"partial/{name}.jsonl") == 0


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(sys.argv[1]):
        os.environ["MMVQA_CACHE"] = scratch
        write(Path(scratch))
