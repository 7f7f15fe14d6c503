"""The planted benchmark as a dataset, which writes its own files on first use."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmvqa.datasets.base import VideoQADataset
from mmvqa.datasets.planted.render import encode, render
from mmvqa.datasets.planted.script import SECONDS_PER_CLIP, VARIANTS, Script, write_script
from mmvqa.errors import UserError
from mmvqa.io.cache.store import digest, share_work
from mmvqa.io.files import atomic_write
from mmvqa.registry import DATASETS

_SIZES = {"train": 2000, "val": 200, "test": 300, "ood": 500}


def _annotation(video: str, script: Script) -> dict[str, Any]:
    evidence = script.events[0]
    return {
        "id": video,
        "video": video,
        "question": script.question,
        "answer": evidence.action,
        "type": "distractor" if len(script.events) > 1 else "single",
        "spans": [[evidence.start * SECONDS_PER_CLIP, evidence.end * SECONDS_PER_CLIP]],
    }


@DATASETS.register_module()
class PlantedDataset(VideoQADataset):
    """Videos of shapes that act, with a shortcut that is right 90% of the time.

    The splits are ``train``, ``val``, ``test``, and ``ood``, where the shortcut is at chance. The
    files go to ``<data_root>/<variant>_<seed>/``.

    Args:
        data_root: Where to write.
        variant: The shortcut: ``"scene"``, a background outside the evidence; ``"scene-inside"``,
            one behind the evidence too; ``"wording"``, the question's phrasing; or ``"none"``.
        seed: Another seed gives other videos.
        sizes: The number of videos in each split, where not the default.
        **kwargs: The arguments of ``VideoQADataset``.
    """

    def __init__(
        self,
        data_root: str,
        variant: str = "scene",
        seed: int = 0,
        sizes: Mapping[str, int] | None = None,
        **kwargs: Any,
    ) -> None:
        if variant not in VARIANTS:
            raise UserError(f"The variant must be one of {', '.join(VARIANTS)}, not {variant!r}.")
        if seed < 0:
            raise UserError(f"The seed cannot be negative, as {seed} is.")
        self.variant, self.seed, self.sizes = variant, seed, _SIZES | dict(sizes or {})
        super().__init__(str(Path(data_root, f"{variant}_{seed}")), **kwargs)

    def annotation_path(self) -> Path:
        if self.ann_file:
            return super().annotation_path()
        if self.split not in self.sizes:
            raise UserError(f"The splits are {', '.join(self.sizes)}; there is no {self.split!r}.")
        path = self.root / f"{self.split}.jsonl"
        if not path.exists() or path.read_bytes().count(b"\n") != self.sizes[self.split]:
            self._generate(path)
        return path

    def _generate(self, annotations: Path) -> None:
        scripts = {
            f"{self.split}_{index:05d}": write_script(self.variant, self.seed, self.split, index)
            for index in range(self.sizes[self.split])
        }
        folder = self.root.absolute() / "videos"
        videos = {digest([str(folder), video]): video for video in scripts}

        def write(name: str) -> None:
            path = folder / f"{videos[name]}.mp4"
            if not path.exists():
                with atomic_write(path) as file:
                    encode(render(scripts[videos[name]]), file)

        share_work(f"Drawing {len(videos)} {self.split} videos", list(videos), write)
        with atomic_write(annotations) as file:
            for video, script in scripts.items():
                file.write(json.dumps(_annotation(video, script)).encode() + b"\n")
