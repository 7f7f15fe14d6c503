"""The schedule of ``igv-sparse``, and a watch on its selection."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.engine.ranks import bare_model
from mmvqa.errors import UserError
from mmvqa.registry import HOOKS

_NEARLY_ALL, _NEARLY_NONE = 0.95, 0.02


@HOOKS.register_module()
class GroundingScheduleHook(Hook):
    """Gives ``SparseIGV``'s head time to learn to match, then ramps the grounding losses in.

    A model that selects badly still sees the shortcut, and would win on validation. So the best
    checkpoint, and any plateau schedule, wait for the end of the ramp. After that, under a size
    loss, the hook warns if an epoch selects nearly all clips, or nearly none.

    It has no state: all follows from the step number, so it survives a resume.

    Args:
        warmup: The share of all steps that is warm-up.
        ramp: The share that the ramp then takes.
    """

    def __init__(self, warmup: float = 0.25, ramp: float = 0.25) -> None:
        if warmup < 0 or ramp < 0 or warmup + ramp >= 1:
            raise UserError(f"warmup={warmup} and ramp={ramp} must sum to less than 1.")
        self.warmup, self.ramp = warmup, ramp

    def strength(self, done: float) -> float:
        """Return the losses' strength once the share ``done`` of the steps is taken."""
        if done >= self.warmup + self.ramp:
            return 1.0
        return 0.0 if done <= self.warmup else (done - self.warmup) / self.ramp

    def before_train(self, runner: Runner) -> None:
        schedulers: Any = runner.param_schedulers or []
        # Validation after epoch N is the scheduler's step N.
        first = math.floor((self.warmup + self.ramp) * runner.max_epochs) + 1
        for scheduler in schedulers:
            if getattr(scheduler, "need_val_args", False):
                scheduler.begin = max(scheduler.begin, first)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        model: Any = bare_model(runner)
        done = (runner.iter + 1) / runner.max_iters
        model.strength = self.strength(done)
        runner.message_hub.update_info("warming_up", done <= self.warmup + self.ramp)

    def after_train_epoch(self, runner: Runner) -> None:
        has_budget = getattr(bare_model(runner), "size_loss", True)
        # Without a budget, all clips are a fair choice: many videos have one shot.
        if runner.message_hub.get_info("warming_up") or not has_budget:
            return
        share = runner.message_hub.get_scalar("train/selected").mean(len(runner.train_dataloader))
        if share > _NEARLY_ALL:
            fault, advice = "all clips", "Raise model.size_loss.loss_weight"
        elif share < _NEARLY_NONE:
            fault, advice = "no clips", "Lower model.size_loss.loss_weight, or lengthen the ramp"
        else:
            return
        runner.logger.warning(
            f"Grounding has collapsed to {fault} ({share:.1%} selected). {advice}."
        )
