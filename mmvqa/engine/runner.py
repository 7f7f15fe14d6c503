"""mmengine's Runner, made to work without a GPU and to load checkpoints safely."""

import logging
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.fileio import dump
from mmengine.logging import MMLogger
from mmengine.runner import BaseLoop, EpochBasedTrainLoop, Runner
from torch import nn

from mmvqa.checkpoints.conventions import take_conventions
from mmvqa.checkpoints.format import (
    Checkpoint,
    inherited_weights,
    load_weights,
    read_checkpoint,
    saved_config,
    with_new_parts,
)
from mmvqa.checkpoints.matching import take_selector, take_unmerged_answers
from mmvqa.compat.cpu import (
    bfloat16_kernels,
    cpu_optim_wrapper_config,
    cpu_wrapper_config,
    start_gloo,
)
from mmvqa.config.inputs import is_config_source
from mmvqa.devices import keep_freed_memory, usable_device
from mmvqa.engine import ranks, resuming, work_dir
from mmvqa.engine.faults import clear_errors, raise_on_full_disk
from mmvqa.engine.hooks.worker_seed import WorkerSeedHook
from mmvqa.engine.ranks import bare_model
from mmvqa.engine.resuming import START_ANEW
from mmvqa.errors import UserError, explained
from mmvqa.io.files import atomic_write
from mmvqa.registry import RUNNERS

# mmengine warns of this on a resume, but the checkpoint holds those gradients.
_LOST_GRADIENTS = "Resumed iteration number is not divisible"


def _with_cpu_autocast(loop: Any) -> Any:
    if getattr(loop, "fp16", False) and get_device() == "cpu":
        loop.run_iter = bfloat16_kernels()(loop.run_iter)
    return loop


@RUNNERS.register_module()
class VQARunner(Runner):
    """The Runner behind ``mmvqa train`` and ``mmvqa test``.

    It takes the same configs as mmengine's. The environment, the full config and each
    parameter's optimizer settings go to the log file only. With ``resume="auto"``, ``load_from``
    counts only while the work dir has no epoch to resume.
    """

    _load_from: Any
    _resume: Any
    optim_wrapper: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._quiet = True
        self._resumed: dict[str, Any] | None = None
        self._validated: set[str] = set()
        with clear_errors(kwargs.get("work_dir", "the work dir")):
            super().__init__(*args, **kwargs)
        self._quiet = False

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(lambda line: not str(line.msg).startswith(_LOST_GRADIENTS))
        for handler in logger.handlers:
            if isinstance(handler, logging.FileHandler):  # It stays full at any log_level.
                handler.setLevel(min(handler.level, logging.INFO))
                raise_on_full_disk(handler)
            else:
                handler.addFilter(lambda line: line.levelno > logging.INFO or not self._quiet)
        return logger

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict) and get_device() == "cpu":
            optim_wrapper = cpu_optim_wrapper_config(optim_wrapper)
        self._quiet = True
        kind = (self.cfg.get("optim_wrapper") or {}).get("optimizer", {}).get("type")
        with explained(f"The config's optim_wrapper, with {kind},"):
            wrapper = super().build_optim_wrapper(optim_wrapper)
        self._quiet = False
        if getattr(wrapper, "_accumulative_counts", 1) > 1:  # Schedules count batches, as meant.
            warnings.filterwarnings("ignore", r"Detected call of `scheduler\.step\(\)` before")
        return wrapper

    @explained("The config's param_scheduler")
    def build_param_scheduler(self, scheduler: Any) -> Any:
        return super().build_param_scheduler(scheduler)

    @explained("The config's train_dataloader or train_cfg")
    def build_train_loop(self, loop: Any) -> Any:
        built = super().build_train_loop(loop)
        if built is not loop and isinstance(built, EpochBasedTrainLoop):
            ranks.require_equal_steps(len(built.dataloader))
        return built

    @explained("The config's val_dataloader, val_cfg or val_evaluator")
    def build_val_loop(self, loop: Any) -> Any:
        return _with_cpu_autocast(super().build_val_loop(loop))

    @explained("The config's test_dataloader, test_cfg or test_evaluator")
    def build_test_loop(self, loop: Any) -> Any:
        return _with_cpu_autocast(super().build_test_loop(loop))

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        # A run prints its config five times, and yapf takes seconds over one with a vocabulary.
        object.__setattr__(self.cfg, "_format_python_code", False)
        if self.distributed and not torch.distributed.is_initialized():
            self._meeting = ranks.wait_for_all()
        if get_device() == "cpu":
            keep_freed_memory()
            if self.distributed:
                start_gloo(env_cfg.get("dist_cfg", {}).get("timeout"))
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if device := self.cfg.get("device"):
            if self.world_size > 1:
                raise UserError("Each of several ranks takes its own GPU. Leave out --device.")
            return model.to(usable_device(device))
        if not any(weights.requires_grad for weights in model.parameters()):
            return model.to(get_device())  # There are no gradients to share.
        if self.distributed and get_device() == "cpu":
            defaults = cpu_wrapper_config(self.cfg.get("find_unused_parameters", False))
            model_wrapper_cfg = defaults | dict(model_wrapper_cfg or {})
        with warnings.catch_warnings():  # Its successor is missing from older supported torches.
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
            return super().wrap_model(model_wrapper_cfg, model)

    def _maybe_compile(self, target: str) -> None:
        """Compile the training forward pass alone, unless the config names another ``target``.

        mmengine compiles the whole step. That would compile anew for each batch's text, and Dynamo
        fails on mmengine's optimizer wrappers.
        """
        settings = self.cfg.get("compile")
        if settings is True or (isinstance(settings, dict) and "target" not in settings):
            model: Any = bare_model(self)
            plain = model.forward
            fast = torch.compile(plain, **({} if settings is True else settings))
            model.forward = lambda *a, **kwargs: (fast if model.training else plain)(*a, **kwargs)
        else:
            super()._maybe_compile(target)

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == "before_train_epoch":
            super().call_hook("between_epochs")
        elif fn_name == "after_val_epoch":
            self._note_validation(set(kwargs.get("metrics") or ()))
        super().call_hook(fn_name, **kwargs)

    def _note_validation(self, figures: set[str]) -> None:
        for scheduler in self.param_schedulers if isinstance(self.param_schedulers, list) else ():
            name = getattr(scheduler, "monitor", None)
            if name is not None and name not in figures:  # The miou of a model with no evidence.
                raise UserError(f"Validation gave no {name!r}, which the schedule monitors.")
        for name in self._validated - figures:  # mmengine would log its last value again.
            self.message_hub.log_scalars.pop(f"val/{name}", None)
        self._validated = figures

    def dump_config(self) -> None:
        """Do nothing: a test, or a run that is refused, must not overwrite a training's record."""

    def _record_config(self) -> None:
        name = Path(self.cfg.filename or f"{self.timestamp}.py").name
        suffix = Path(name).suffix[1:]
        text = self.cfg.pretty_text if suffix == "py" else dump(self.cfg.to_dict(), None, suffix)
        path = Path(self.work_dir, name)
        while is_config_source(path, self.cfg):
            path = path.with_stem(f"{path.stem}_as_run")
        with atomic_write(path) as file:
            file.write(text.encode())

    def train(self) -> nn.Module:
        lock = work_dir.claim(Path(self.work_dir)) if self.rank == 0 else nullcontext()
        with clear_errors(self.work_dir), lock:
            if self._resume:
                # Machines need not share a disk, and must agree on where the run stands.
                self._resumed = ranks.from_first_rank(self._find_resumed())
                self._resume = self._resumed is not None
            self._fit_model()
            if self._resumed is not None:
                resuming.check_vocabularies(self._resumed, self._source, self.cfg, bare_model(self))
                # Runner.resume restores the seed too late: the sampler has taken its own by then.
                seed = self._resumed["meta"]["seed"]
                self.set_randomness(**{**self._randomness_cfg, "seed": seed})
            self.register_hook(WorkerSeedHook())
            torch.set_flush_denormal(True)  # Vanishing gradients are otherwise very slow on a CPU.
            try:
                return super().train()
            finally:
                torch.set_flush_denormal(False)

    @property
    def _source(self) -> str:
        return str(self._load_from or "rank 0's checkpoint")

    def _fit_model(self) -> None:
        """Build the model anew, if the run starts from a checkpoint with other kinds of head."""
        if self._resumed is None and self._load_from is not None:
            self._load_from = read_checkpoint(self._load_from)
        start = self._resumed or self._load_from
        if self._resumed is not None:  # A machine that shares no disk sees it only now.
            take_conventions(self.cfg, saved_config(self._resumed))
        changed = self._resumed is not None and take_unmerged_answers(self.cfg, self._resumed)
        if start is not None and take_selector(self.cfg, start):
            changed = True
            self.logger.warning(
                "The checkpoint has a SparseGroundingHead, so this run keeps that head and its "
                "losses. Only a new run gets the config's MatchingHead."
            )
        if changed:
            self.optim_wrapper = self.cfg.get("optim_wrapper", self.optim_wrapper)
            model = self.build_model(self.cfg.model)
            self.model = self.wrap_model(self.cfg.get("model_wrapper_cfg"), model)

    def test(self, checkpoint: Checkpoint | None = None) -> dict[str, Any]:
        """Test. A checkpoint that is already read takes the place of ``load_from``."""
        self._load_from = checkpoint or self._load_from
        with clear_errors(self.work_dir):
            return super().test()

    def _find_resumed(self) -> dict[str, Any] | None:
        """On rank 0, read the checkpoint to go on from, if there is one."""
        if self.rank != 0:
            return None
        others = []
        if self._load_from is None or self._resume == "auto":
            # The files themselves say how far the run came. A pointer to one may lag, or move.
            if not (epochs := list(work_dir.epoch_files(Path(self.work_dir)).values())):
                self.logger.info(f"{self.work_dir} has no epoch to resume, so the run starts anew.")
                return None
            self._load_from = str(epochs.pop())
            others = [f"Go back with --resume {file}." for file in epochs[-1:]]
            bests = Path(self.work_dir).glob("best_*_epoch_*.pth")
            others += [f"Start a new run with --load-from {file}." for file in bests]
        try:
            checkpoint = read_checkpoint(self._load_from)
        except UserError as error:
            raise UserError(" ".join([str(error), *others[:1]])) from error
        if "optimizer" not in checkpoint:
            raise UserError(
                f"{checkpoint} holds weights only, so it cannot be resumed. {START_ANEW}"
            )
        return checkpoint

    def load_or_resume(self) -> None:
        if self._resumed is None:
            super().load_or_resume()
        else:
            resuming.check_settings(self._resumed, self._source, self.cfg, self.optim_wrapper)
            try:
                self.resume(self._source)
            except ValueError as error:
                raise UserError(
                    f"The checkpoint was saved with another optimizer: {error}. {START_ANEW}"
                ) from error
            self._resumed = None
        if isinstance(self._train_loop, EpochBasedTrainLoop):
            self._recount_steps(self._train_loop)
        if isinstance(self._train_loop, BaseLoop) and self.rank == 0:  # Only train() builds it.
            self._record_config()

    def _recount_steps(self, loop: EpochBasedTrainLoop) -> None:
        steps = len(loop.dataloader)
        if loop.iter != loop.epoch * steps:
            self.logger.warning(
                f"An epoch had {loop.iter // loop.epoch} steps, and now has {steps}. A schedule "
                "that counts steps keeps its old length."
            )
            loop._iter = loop.epoch * steps

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Load every weight or refuse. In a new run, vocabularies and methods may differ."""
        checkpoint, model = self._resumed or read_checkpoint(filename), bare_model(self)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        weights, differences = inherited_weights(model, checkpoint), ""
        if isinstance(self._train_loop, BaseLoop) and not self._resumed:
            weights, differences = with_new_parts(model, weights)
        load_weights(model, weights, str(filename))
        if differences:
            self.logger.warning(f"{filename} is of another method. {differences}")
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        if self._resumed:  # Runner.resume warns unless the dataset's metainfo is repeated here.
            checkpoint["meta"]["dataset_meta"] = self.train_dataloader.dataset.metainfo
        return checkpoint
