"""A progress bar in place of the log."""

from contextlib import ExitStack
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.progress import progress
from mmvqa.registry import HOOKS


@HOOKS.register_module()
class TrainingProgressHook(Hook):
    """Shows the training steps as one bar. It suits ``log_level="WARNING"``."""

    def __init__(self, description: str = "Training") -> None:
        self.description, self._bar = description, ExitStack()

    def before_train(self, runner: Runner) -> None:
        self._show = self._bar.enter_context(progress(self.description, runner.max_iters))

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        self._show(runner.iter + 1)

    def after_train(self, runner: Runner) -> None:
        self._bar.close()
