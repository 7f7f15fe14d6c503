"""mmengine's Runner, made to work without a GPU and to load checkpoints safely."""

import ctypes
import logging
import platform
import warnings
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.logging import MMLogger
from mmengine.runner import Runner
from torch import nn

from mmvqa.compat.cpu import cpu_wrapper_config, start_gloo
from mmvqa.engine.checkpoint import (
    Checkpoint,
    inherited_weights,
    load_weights,
    read_checkpoint,
    saved_config,
)
from mmvqa.engine.checkpoint_hook import bare_model
from mmvqa.errors import UserError
from mmvqa.models.fitted import FittedModule
from mmvqa.registry import RUNNERS

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory, not fault its pages in again at every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


@RUNNERS.register_module()
class VQARunner(Runner):
    """The Runner behind ``mmvqa train`` and ``mmvqa test``.

    It takes the same configs as mmengine's. The environment, the full config and each
    parameter's optimizer settings go to the log file only.
    """

    _load_from: str | None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._quiet = True
        super().__init__(*args, **kwargs)
        self._quiet = False

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if isinstance(handler, logging.FileHandler):  # It stays full at any log_level.
                handler.setLevel(min(handler.level, logging.INFO))
            else:
                handler.addFilter(lambda line: line.levelno > logging.INFO or not self._quiet)
        return logger

    def build_optim_wrapper(self, *args: Any, **kwargs: Any) -> Any:
        self._quiet = True
        wrapper = super().build_optim_wrapper(*args, **kwargs)
        self._quiet = False
        return wrapper

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if get_device() == "cpu":
            _keep_freed_memory()
            if self.distributed:
                start_gloo()
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and get_device() == "cpu":
            defaults = cpu_wrapper_config(self.cfg.get("find_unused_parameters", False))
            model_wrapper_cfg = defaults | dict(model_wrapper_cfg or {})
        with warnings.catch_warnings():  # Its successor is missing from older supported torches.
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
            return super().wrap_model(model_wrapper_cfg, model)

    def dump_config(self) -> None:
        if self._train_loop is not None:  # A test must not overwrite the training's record.
            super().dump_config()

    def train(self) -> nn.Module:
        pointer = Path(self.work_dir, "last_checkpoint")
        if self._resume and self._load_from is None and pointer.is_file():
            # Only the name counts, so that a work dir can move.
            self._load_from = str(pointer.with_name(Path(pointer.read_text().strip()).name))
        if self._resume and self._load_from is not None:
            # Runner.resume restores the seed too late: the sampler has taken its own by then.
            seed = read_checkpoint(self._load_from)["meta"]["seed"]
            self.set_randomness(**{**self._randomness_cfg, "seed": seed})
        torch.set_flush_denormal(True)  # Vanishing gradients are otherwise very slow on a CPU.
        try:
            return super().train()
        finally:
            torch.set_flush_denormal(False)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> Checkpoint:
        """Load every weight or refuse. Outside a resume, the vocabularies may differ."""
        checkpoint, model = read_checkpoint(filename), bare_model(self)
        if self._resume:
            self._check_resumable(filename, checkpoint)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_weights(model, inherited_weights(model, checkpoint), filename)
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        if self._resume:  # Runner.resume warns unless the dataset's metainfo is repeated here.
            checkpoint["meta"]["dataset_meta"] = self.train_dataloader.dataset.metainfo
        return checkpoint

    def _check_resumable(self, filename: str, checkpoint: Checkpoint) -> None:
        mend = "Start a new run from its weights with --load-from."
        if "optimizer" not in checkpoint:
            raise UserError(f"{filename} holds weights only, so it cannot be resumed. {mend}")
        saved = saved_config(checkpoint)["model"]
        for name, part in bare_model(self).named_children():
            for key in part.derived if isinstance(part, FittedModule) else ():
                if saved.get(name, {}).get(key) != self.cfg.model[name].get(key):
                    raise UserError(f"{filename} was trained with other {name}.{key}. {mend}")
