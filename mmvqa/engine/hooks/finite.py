"""Stopping a run whose loss is no longer a number."""

import math
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.errors import UserError
from mmvqa.registry import HOOKS

_ADVICE = "Check their features, lower the learning rate, or train without --amp."


def _ids(batch: Any) -> str:
    """Name the questions whose inputs are not finite or, if there are none, the whole batch."""
    ids = [sample.record.id for sample in batch["data_samples"]]
    pairs = zip(ids, batch["inputs"], strict=False)
    bad = [id_ for id_, inputs in pairs if not torch.as_tensor(inputs).isfinite().all()]
    return ", ".join(bad or ids)


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at the first loss that is not finite, before the weights it corrupted can be saved."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs["loss"].item()):
            raise UserError(
                f"The loss is not finite at step {runner.iter + 1}, on the questions "
                f"{_ids(data_batch)}. {_ADVICE}"
            )
        # A finite loss can have gradients that are not. After an epoch's last step, a checkpoint
        # would replace the last good one before any loss showed it.
        if batch_idx + 1 == len(runner.train_dataloader):
            finite = [weights.isfinite().all() for weights in runner.model.parameters()]
            if not torch.stack(finite).all():
                raise UserError(
                    f"The weights are not finite after step {runner.iter + 1}, which on rank "
                    f"{runner.rank} took the questions {_ids(data_batch)}. {_ADVICE}"
                )
