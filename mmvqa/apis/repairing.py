"""The repair, as a function."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmvqa.config.model_options import Endpoint, ModelOptions
from mmvqa.models.pretrained.function import Function
from mmvqa.repair import run


def repair(
    model: str | Path | Function,
    *,
    ann: str | Path,
    videos: str | Path | None = None,
    out: str | Path,
    max_error: float | None = None,
    features: Sequence[str | Path] = (),
    ann_options: Mapping[str, Any] | None = None,
    device: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Try the repairs that suit a model, and write those that help on held-out videos.

    Args:
        model: Whatever ``VideoQAInferencer`` takes.
        ann: The questions to fit on, with their answers. Do not use those of your test.
        videos: The folder of their videos. By default the file's.
        out: The JSON file to write, which is then a model.
        max_error: Decline unsure answers, so that at most this percentage of the rest are wrong.
        features: Precomputed features, for a checkpoint that reads them.
        ann_options: Settings for the annotation reader.
        device: Where to run. By default the GPU, if there is one.
        **settings: How the model is asked, as for ``VideoQAInferencer``: ``evidence``, ``dtype``,
            ``choice``, ``frames``, ``fps``, ``frames_as``, ``subtitles``, ``transcribe``,
            ``prompt``, ``max_new_tokens``, ``endpoint`` and ``decline``.

    Returns:
        The accuracy ``before`` and ``after`` and the paired ``gain``, each with its interval; the
        ``steps`` that were tried and the names of those ``kept``; the configs of the ``repairs``;
        their ``cost``; and the ``threshold`` for ``max_error``, or None if the data support none.
    """
    if settings.get("endpoint") is not None:
        settings["endpoint"] = Endpoint(settings["endpoint"])
    folder, options = None if videos is None else Path(videos), ModelOptions(**settings)
    return run.repair(
        model, Path(ann), folder, Path(out), options, max_error, features, ann_options, device
    )
