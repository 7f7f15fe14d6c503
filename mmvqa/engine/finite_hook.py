"""Stopping a run whose loss is no longer a number."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.errors import UserError
from mmvqa.registry import HOOKS


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops at the first loss that is not finite, before the weights it spoilt can be saved."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(outputs["loss"].item()):
            ids = ", ".join(sample.record.id for sample in data_batch["data_samples"])
            raise UserError(
                f"The loss is not finite at step {runner.iter + 1}, on the questions {ids}. "
                "Check their features, lower the learning rate, or train without --amp."
            )
