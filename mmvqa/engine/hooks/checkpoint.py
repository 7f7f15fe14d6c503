"""Saving the best and the latest checkpoint."""

import math
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.checkpoints.format import describe, read_checkpoint, write_checkpoint
from mmvqa.checkpoints.training_videos import (
    Known,
    identify,
    record_videos,
    recorded_videos,
    videos_in,
)
from mmvqa.engine import rank_state, work_dir
from mmvqa.engine.ranks import bare_model
from mmvqa.errors import UserError, check_choice
from mmvqa.io.files import atomic_write
from mmvqa.registry import HOOKS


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
        check_choice("rule", rule, ("greater", "less"))
        self.interval, self.max_keep_ckpts = interval, max_keep_ckpts
        self.save_best, self.sign = save_best, 1 if rule == "greater" else -1
        self._due = self._owns_work_dir = self._has_written = False
        self._first_epoch = self._saved_epoch = 0
        self._rank_states: list[Any] = []
        self._videos: Known = set()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._rank_states = checkpoint.get("rank_states", [])
        if "mmvqa" in checkpoint.get("meta", ()):  # What the starting weights have seen counts too.
            self._videos = recorded_videos(checkpoint)

    def before_train(self, runner: Runner) -> None:
        states, self._rank_states = self._rank_states, []
        self._first_epoch = self._saved_epoch = runner.epoch
        if runner.rank == 0:
            self._videos |= identify(videos_in(runner.train_dataloader.dataset))
        if runner.epoch == 0:
            return
        if runner.rank == 0:
            source = runner._load_from
            self._owns_work_dir = source is None or Path(source).parent.samefile(runner.work_dir)
            runner.message_hub.update_info("best_score", self._score_to_beat(runner))
        if len(states) == runner.world_size:
            rank_state.restore(runner, bare_model(runner), states[runner.rank])
        else:
            runner.logger.warning(
                f"The run was saved on {len(states)} process(es) and goes on with "
                f"{runner.world_size}, so its memory banks, hooks and random states start anew."
            )

    def _score_to_beat(self, runner: Runner) -> float | None:
        """Return the best file's own score: a kill can leave it newer than the latest epoch."""
        files = work_dir.best_files(Path(runner.work_dir), self._best_name())
        if not files or not self._owns_work_dir:
            return None
        best = files[max(files)]
        try:
            meta = read_checkpoint(best)["meta"]
        except UserError as error:
            runner.logger.warning(f"{error} The next validation will replace it.")
            return None
        for older in set(files.values()) - {best}:
            older.unlink()
        return meta.get("score", runner.message_hub.get_info("best_score"))

    def _best_name(self) -> str:
        return str(self.save_best).replace("/", "_")

    def after_train_epoch(self, runner: Runner) -> None:
        self._due = self.every_n_epochs(runner, self.interval)

    def between_epochs(self, runner: Runner) -> None:
        """``VQARunner`` calls this before any hook has begun the next epoch."""
        if self._due:
            self._save_epoch(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        self.between_epochs(runner)  # For other runners.

    def after_train(self, runner: Runner) -> None:
        if runner.epoch > self._saved_epoch:
            self._save_epoch(runner)
        elif self._owns_work_dir:
            self._mark_latest(runner)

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
        score, best = float(metrics[self.save_best]), hub.get_info("best_score")
        if math.isnan(score) or (best is not None and self.sign * score <= self.sign * best):
            return
        hub.update_info("best_score", score)
        if runner.rank == 0:
            checkpoint = self._weights(runner)
            checkpoint["meta"]["score"] = score
            name = f"best_{self._best_name()}_epoch_{runner.epoch}.pth"
            path = self._write(runner, name, checkpoint)
            for older in set(path.parent.glob("best_*_epoch_*.pth")) - {path}:
                older.unlink()

    def _weights(self, runner: Runner) -> dict[str, Any]:
        meta = {"epoch": runner.epoch, "iter": runner.iter, "seed": runner.seed}
        weights = {name: value.cpu() for name, value in bare_model(runner).state_dict().items()}
        return {"meta": meta | {"mmvqa": describe(runner.cfg)}, "state_dict": weights}

    def _save_epoch(self, runner: Runner) -> None:
        self._due, self._saved_epoch = False, runner.epoch
        states = dist.gather_object(rank_state.capture(runner, bare_model(runner)))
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
        self._write(runner, f"epoch_{runner.epoch}.pth", checkpoint)
        self._mark_latest(runner)

    def _mark_latest(self, runner: Runner) -> None:
        """Write the pointer that mmengine's own Runner follows, and remove older epochs."""
        folder = Path(runner.work_dir)
        files = [file for n, file in work_dir.epoch_files(folder).items() if n <= runner.epoch]
        if not files:
            return
        with atomic_write(folder / "last_checkpoint") as pointer:
            pointer.write(bytes(files[-1]))
        for older in files[: -self.max_keep_ckpts] if self.max_keep_ckpts > 0 else ():
            older.unlink()

    def _write(self, runner: Runner, name: str, checkpoint: dict[str, Any]) -> Path:
        folder = Path(runner.work_dir)
        if not self._has_written:
            self._make_room(runner, folder)
        record_videos(checkpoint, self._videos)
        runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        write_checkpoint(folder / name, checkpoint)
        runner.logger.info(f"Saved {folder / name}")
        return folder / name

    def _make_room(self, runner: Runner, folder: Path) -> None:
        """Set aside another run's files, or this run's epochs after the one it went back to."""
        epochs = work_dir.epoch_files(folder)
        if self._owns_work_dir:
            files = [file for number, file in epochs.items() if number > self._first_epoch]
        else:
            others = *folder.glob("best_*_epoch_*.pth"), *folder.glob("last_checkpoint")
            files = [*epochs.values(), *others]
        if files:
            aside = work_dir.set_aside(files, runner.timestamp)
            runner.logger.info(f"Moved an earlier run's checkpoints to {aside}")
        self._has_written = self._owns_work_dir = True
