"""The one training loop: precision, several processes, averaging, resuming and curves.

Every example is drawn from (seed, step, position in the batch). So a run has no random state
to save, and gives the same weights however it is interrupted or spread over processes.
"""

import math
import signal
import statistics
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import default_collate

from surgsynth.config.sections import Training
from surgsynth.data.images import write_png
from surgsynth.device import Compute
from surgsynth.errors import Interrupted, UserError
from surgsynth.files import write_json
from surgsynth.progress import WORK, in_threads, log, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for, seed_for
from surgsynth.training.best import Best
from surgsynth.training.checkpoints import load_checkpoint, save_checkpoint
from surgsynth.training.convolution import faster_convolutions
from surgsynth.training.learner import Learner
from surgsynth.training.task import Batch, Task

PREVIEWS = 5


class Trainer:
    def __init__(self, settings: Training, seed: int, compute: Compute, runtime: Runtime) -> None:
        self.settings, self.seed, self.compute, self.runtime = settings, seed, compute, runtime
        self.accelerator = Accelerator(cpu=compute.device.type == "cpu")
        self.losses: list[list[float]] = []
        self.previews: dict[int, torch.Tensor] = {}
        self.seconds, self.best = 0.0, Best()
        # New networks are built after this, and start alike in every process.
        torch.manual_seed(seed_for(seed, "weights"))

    @property
    def is_main(self) -> bool:
        return self.accelerator.is_main_process

    def run(self, task: Task, title: str, more_follows: bool = False) -> None:
        """If more of the job follows, the end is saved too, so that a rerun starts there."""
        scales = self.compute.dtype == torch.float16
        learners = [
            Learner(objective, torch.GradScaler(self.compute.device.type, enabled=scales))
            for objective in task.objectives
        ]
        self._resume(learners)
        wrapped = [self.accelerator.prepare_model(learner) for learner in learners]
        steps, parts = range(len(self.losses), self.settings.steps), self._parts(task)
        feed = in_threads(lambda step: self._draw(task, step, parts), steps, self._loader_threads)
        work: Iterable[tuple[int, list[Batch]]] = zip(steps, feed, strict=True)
        work = progress(work, title, len(steps), is_timed=False) if self.is_main else work
        saved_at = ready_at = time.monotonic()
        started, paces = saved_at - self.seconds, []
        networks = [objective.module for objective in task.objectives]
        with (
            _catching_stops() as signals,
            _flushing_denormals(),
            faster_convolutions(networks, self.compute),
        ):
            for step, batches in work:
                rate_factor = self._rate_factor(step) * task.rate_factor(step)
                self._step(step, rate_factor, batches, learners, wrapped)
                paces.append(time.monotonic() - ready_at)
                self._inspect(task, step + 1, learners[0])
                self.seconds = time.monotonic() - started
                stopping = self._total([float(bool(signals))])[0] > 0
                is_due = time.monotonic() - saved_at > self.runtime.checkpoint_seconds
                if stopping or is_due or (more_follows and step == steps[-1]):
                    self._save(learners)
                    saved_at = time.monotonic()
                if stopping:
                    self.accelerator.wait_for_everyone()
                    raise Interrupted(f"Stopped after step {step + 1}. A rerun resumes there.")
                ready_at = time.monotonic()
        # The first steps warm up, and are not typical.
        WORK.seconds += len(paces) * statistics.median_low(paces or [0])
        if self.best.step:
            self.best.restore(learners[0].averages)
            log.info("Keeping step %d, which has the lowest validation error.", self.best.step)
        self.names = [objective.name for objective in task.objectives]

    def write_curves(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        steps = pd.RangeIndex(1, len(self.losses) + 1, name="step")
        pd.DataFrame(self.losses, steps, self.names).to_csv(folder / "losses.csv")
        write_json(folder / "seconds.json", self.seconds)
        if self.best.step:
            write_json(
                folder / "validation.json", {"errors": self.best.errors, "kept": self.best.step}
            )
        for step, image in self.previews.items():
            write_png(folder / f"{step:09d}.png", image.numpy())

    @property
    def _loader_threads(self) -> int:
        return self.runtime.threads if self.compute.device.type == "cuda" else 1

    def _parts(self, task: Task) -> int:
        """Into how many parts this process's share of a batch is cut."""
        share = self.settings.batch_size // self.accelerator.num_processes
        if self.runtime.shrink == 1:
            return self.settings.accumulate
        layers = (layer for objective in task.objectives for layer in objective.module.modules())
        fewest = 2 if any(isinstance(layer, nn.BatchNorm2d) for layer in layers) else 1
        return share // self.runtime.at_a_time(share // self.settings.accumulate, fewest)

    def _draw(self, task: Task, step: int, parts: int) -> list[Batch]:
        rank, processes = self.accelerator.process_index, self.accelerator.num_processes
        positions = range(rank, self.settings.batch_size, processes)
        examples = [task.example(rng_for(self.seed, step, position)) for position in positions]
        return [default_collate(examples[part::parts]) for part in range(parts)]

    def _step(
        self,
        step: int,
        rate_factor: float,
        batches: list[Batch],
        learners: list[Learner],
        wrapped: list[nn.Module],
    ) -> None:
        torch.manual_seed(seed_for(self.seed, step, self.accelerator.process_index))
        batches = [{key: self.compute.send(part[key]) for key in part} for part in batches]
        sizes, losses = [len(next(iter(batch.values()))) for batch in batches], []
        for learner, model in zip(learners, wrapped, strict=True):
            learner.zero_grad()
            total = torch.zeros((), device=self.compute.device)
            for batch, size in zip(batches, sizes, strict=True):
                with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(model):
                    with self.compute.autocast():
                        loss = model(batch) / (sum(sizes) / size)
                    self.accelerator.backward(learner.scaler.scale(loss))
                total += loss.detach()
            learner.update(step, rate_factor)
            losses.append(total.item() / self.accelerator.num_processes)
        self.losses.append(self._total(losses))
        if not math.isfinite(sum(self.losses[-1])):
            fix = ", or set `precision: float32`" * (self.compute.dtype == torch.float16)
            raise UserError(f"The loss is not finite at step {step + 1}. Lower learning_rate{fix}.")

    def _total(self, values: list[float]) -> list[float]:
        tensor = torch.tensor(values, device=self.compute.device)
        return self.accelerator.reduce(tensor, "sum").tolist()

    def _rate_factor(self, step: int) -> float:
        warmup = min(1.0, (step + 1) / (self.settings.warmup_steps + 1))
        angle = math.pi * step / self.settings.steps if self.settings.cosine_decay else 0
        return warmup * (1 + math.cos(angle)) / 2

    def _inspect(self, task: Task, done: int, learner: Learner) -> None:
        steps = self.settings.steps
        due = done == 1 or done * PREVIEWS // steps > (done - 1) * PREVIEWS // steps
        if due and self.is_main:
            with torch.no_grad(), self.compute.autocast():
                if task.preview:
                    self.previews[done] = torch.from_numpy(task.preview())
                if task.validate:
                    self.best.consider(done, task.validate(), learner.averages)

    def _save(self, learners: list[Learner]) -> None:
        if self.runtime.checkpoints and self.is_main:
            snapshots = [learner.snapshot() for learner in learners]
            state: dict[str, Any] = {
                "learners": snapshots,
                "losses": self.losses,
                "previews": self.previews,
            }
            state |= {"seconds": self.seconds, "best": vars(self.best)}
            save_checkpoint(self.runtime.checkpoints, len(self.losses), state)

    def _resume(self, learners: list[Learner]) -> None:
        if self.runtime.checkpoints and (state := load_checkpoint(self.runtime.checkpoints)):
            for learner, snapshot in zip(learners, state["learners"], strict=True):
                learner.restore(snapshot)
            self.losses, self.previews = state["losses"], state["previews"]
            self.seconds, self.best = state["seconds"], Best(**state["best"])
            log.info("Resuming after step %d.", len(self.losses))


@contextmanager
def _catching_stops() -> Iterator[list[int]]:
    received: list[int] = []
    before = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """A sure network has gradients below 1e-38, on which Intel's CPUs are many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
