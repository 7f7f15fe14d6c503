"""The rate of confounder dropout."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.engine.ranks import bare_model
from mmvqa.errors import UserError, check_choice
from mmvqa.models.heads import ConfounderHead
from mmvqa.registry import HOOKS


@HOOKS.register_module()
class ConfounderDropoutHook(Hook):
    """Sets the rate before every step, and logs it. Evaluation never drops a confounder.

    The rate follows from the step number alone, so it survives a resume.

    Args:
        rate: The rate at the first step.
        final_rate: The rate at the last step. By default the rate stays the same.
        schedule: The way from one to the other: ``"linear"`` or ``"cosine"``.
    """

    def __init__(
        self, rate: float = 0.15, final_rate: float | None = None, schedule: str = "linear"
    ) -> None:
        self.first, self.last = rate, rate if final_rate is None else final_rate
        if not (0 <= self.first < 1 and 0 <= self.last < 1):
            raise ValueError("A rate of confounder dropout must be at least 0, and less than 1.")
        self.schedule = check_choice("schedule", schedule, ("linear", "cosine"))

    def before_train(self, runner: Runner) -> None:
        self._heads = [m for m in bare_model(runner).modules() if isinstance(m, ConfounderHead)]
        if not self._heads:
            raise UserError("The model has no confounders. Remove the ConfounderDropoutHook.")

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        done = runner.iter / max(runner.max_iters - 1, 1)
        if self.schedule == "cosine":
            done = (1 - math.cos(math.pi * done)) / 2
        rate = self.first + done * (self.last - self.first)
        for head in self._heads:
            head.dropout_rate.fill_(rate)
        runner.message_hub.update_scalar("train/confounder_dropout", rate)
