"""Saving the best and the latest checkpoint."""

from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmvqa.engine import rank_state
from mmvqa.engine.checkpoint import Checkpoint, describe, write_checkpoint
from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write
from mmvqa.registry import HOOKS


def bare_model(runner: Runner) -> nn.Module:
    """Return the model without its distributed wrapper."""
    model: Any = runner.model
    return model.module if is_model_wrapper(model) else model


@HOOKS.register_module()
class VQACheckpointHook(Hook):
    """Writes ``epoch_N.pth`` and ``best_<metric>_epoch_N.pth`` to the work dir.

    Unlike mmengine's hook, it writes a file whole before it removes an older one, and saves an
    epoch after its validation, so that a resumed plateau schedule is not one step behind. A new
    run moves an earlier run's checkpoints to a ``before_<time>`` folder.

    Args:
        interval: Save every this many epochs, and after the last.
        max_keep_ckpts: How many epochs to keep; -1 keeps all.
        save_best: The validation metric that picks the best checkpoint, or None.
        rule: Whether the ``"greater"`` or the ``"less"`` value is better.
    """

    priority = "VERY_LOW"

    def __init__(
        self,
        interval: int = 1,
        max_keep_ckpts: int = 1,
        save_best: str | None = "accuracy",
        rule: str = "greater",
    ) -> None:
        if rule not in ("greater", "less"):
            raise ValueError(f"rule must be 'greater' or 'less', not {rule!r}.")
        self.interval, self.max_keep_ckpts = interval, max_keep_ckpts
        self.save_best, self.sign = save_best, 1 if rule == "greater" else -1
        self._due = self._owns_work_dir = False
        self._rank_states: list[dict[str, Any]] = []

    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        self._rank_states = checkpoint.get("rank_states", [])

    def before_train(self, runner: Runner) -> None:
        states, self._rank_states = self._rank_states, []
        self._owns_work_dir = runner.epoch > 0
        if runner.epoch > 0 and len(states) == runner.world_size:
            rank_state.restore(bare_model(runner), states[runner.rank])

    def after_train_epoch(self, runner: Runner) -> None:
        self._due = self.every_n_epochs(runner, self.interval) or self.is_last_train_epoch(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        self._save_if_due(runner)

    def after_train(self, runner: Runner) -> None:
        self._save_if_due(runner)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        hub = runner.message_hub
        in_training = hub.get_info("max_epochs") is not None
        if self.save_best is None or not metrics or not in_training or hub.get_info("warming_up"):
            return
        if self.save_best not in metrics:
            raise UserError(
                f"Validation gave no {self.save_best!r}, only {sorted(metrics)}. "
                "Set default_hooks.checkpoint.save_best to one of them."
            )
        score, best = metrics[self.save_best], hub.get_info("best_score")
        if best is not None and self.sign * score <= self.sign * best:
            return
        hub.update_info("best_score", score)
        if runner.rank == 0:
            name = f"best_{self.save_best}_epoch_{runner.epoch}.pth".replace("/", "_")
            path = self._write(runner, name, self._weights(runner))
            for older in set(path.parent.glob("best_*_epoch_*.pth")) - {path}:
                older.unlink()

    def _weights(self, runner: Runner) -> Checkpoint:
        meta = {"epoch": runner.epoch, "iter": runner.iter, "seed": runner.seed}
        weights = {name: value.cpu() for name, value in bare_model(runner).state_dict().items()}
        return {"meta": meta | {"mmvqa": describe(runner.cfg)}, "state_dict": weights}

    def _save_if_due(self, runner: Runner) -> None:
        if not self._due:
            return
        self._due = False
        states = dist.gather_object(rank_state.capture(bare_model(runner)))
        if runner.rank != 0:
            return
        info = {"best_score": runner.message_hub.get_info("best_score")}
        checkpoint = self._weights(runner) | {
            "rank_states": states,
            "optimizer": runner.optim_wrapper.state_dict(),
            "message_hub": {"log_scalars": {}, "runtime_info": info, "resumed_keys": {}},
        }
        if runner.param_schedulers:
            schedulers: Any = runner.param_schedulers
            checkpoint["param_schedulers"] = [scheduler.state_dict() for scheduler in schedulers]
        path = self._write(runner, f"epoch_{runner.epoch}.pth", checkpoint)
        with atomic_write(path.with_name("last_checkpoint")) as file:
            file.write(bytes(path))
        if self.max_keep_ckpts > 0:
            earlier = (path.with_name(f"epoch_{epoch}.pth") for epoch in range(runner.epoch + 1))
            for older in [file for file in earlier if file.exists()][: -self.max_keep_ckpts]:
                older.unlink()

    def _write(self, runner: Runner, name: str, checkpoint: Checkpoint) -> Path:
        folder = Path(runner.work_dir)
        if not self._owns_work_dir:
            self._owns_work_dir = True
            patterns = "epoch_*.pth", "best_*_epoch_*.pth", "last_checkpoint"
            for file in [file for pattern in patterns for file in folder.glob(pattern)]:
                aside = folder / f"before_{runner.timestamp}"
                aside.mkdir(exist_ok=True)
                file.rename(aside / file.name)
                runner.logger.info(f"Moved an earlier run's {file.name} to {aside}")
        write_checkpoint(folder / name, checkpoint)
        runner.logger.info(f"Saved {folder / name}")
        return folder / name
