"""The one training loop: precision, several processes, averaging, resuming and curves.

Every example is drawn from (seed, step, position in the batch). So a run has no random state
to save, and gives the same weights however it is interrupted or spread over processes.
"""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pandas as pd
import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import default_collate

from surgsynth.config.sections import Training
from surgsynth.data.images import write_png
from surgsynth.device import Compute
from surgsynth.errors import UserError
from surgsynth.files import write_json
from surgsynth.progress import in_threads, log, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for, seed_for
from surgsynth.training.checkpoints import load_checkpoint, save_checkpoint
from surgsynth.training.convolution import faster_convolutions
from surgsynth.training.learner import Learner
from surgsynth.training.task import Batch, Task

PREVIEWS = 5


class Interrupted(UserError):
    pass


class Trainer:
    def __init__(self, settings: Training, seed: int, compute: Compute, runtime: Runtime) -> None:
        self.settings, self.seed, self.compute, self.runtime = settings, seed, compute, runtime
        self.accelerator = Accelerator(cpu=compute.device.type == "cpu")
        self.losses: list[list[float]] = []
        self.previews: dict[int, torch.Tensor] = {}
        self.seconds = 0.0
        # New networks are built after this, and start alike in every process.
        torch.manual_seed(seed_for(seed, "weights"))

    @property
    def is_main(self) -> bool:
        return self.accelerator.is_main_process

    def run(self, task: Task, title: str) -> None:
        learners = [Learner(objective) for objective in task.objectives]
        self._resume(learners)
        wrapped = [self.accelerator.prepare_model(learner) for learner in learners]
        steps = range(len(self.losses), self.settings.steps)
        feed = in_threads(lambda step: self._draw(task, step), steps, self._loader_threads)
        work = zip(steps, feed, strict=True)
        saved_at = time.monotonic()
        started = saved_at - self.seconds
        networks = [objective.module for objective in task.objectives]
        with _catching_stops() as signals, faster_convolutions(networks, self.compute):
            for step, batches in progress(work, title, len(steps)) if self.is_main else work:
                rate_factor = self._rate_factor(step) * task.rate_factor(step)
                self._step(step, rate_factor, batches, learners, wrapped)
                self._preview(task, step + 1)
                self.seconds = time.monotonic() - started
                stopping = self._total([float(bool(signals))])[0] > 0
                if stopping or time.monotonic() - saved_at > self.runtime.checkpoint_seconds:
                    self._save(learners)
                    saved_at = time.monotonic()
                if stopping:
                    self.accelerator.wait_for_everyone()
                    raise Interrupted(f"Stopped after step {step + 1}. A rerun resumes there.")
        self.names = [objective.name for objective in task.objectives]

    def write_curves(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        steps = pd.RangeIndex(1, len(self.losses) + 1, name="step")
        pd.DataFrame(self.losses, steps, self.names).to_csv(folder / "losses.csv")
        write_json(folder / "seconds.json", self.seconds)
        for step, image in self.previews.items():
            write_png(folder / f"{step:09d}.png", image.numpy())

    @property
    def _loader_threads(self) -> int:
        return self.runtime.threads if self.compute.device.type == "cuda" else 1

    def _draw(self, task: Task, step: int) -> list[Batch]:
        rank, processes = self.accelerator.process_index, self.accelerator.num_processes
        positions = range(rank, self.settings.batch_size, processes)
        examples = [task.example(rng_for(self.seed, step, position)) for position in positions]
        parts = self.settings.accumulate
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
        losses = []
        for learner, model in zip(learners, wrapped, strict=True):
            learner.zero_grad()
            total = torch.zeros((), device=self.compute.device)
            for batch in batches:
                with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(model):
                    with self.compute.autocast():
                        loss = model(batch) / len(batches)
                    self.accelerator.backward(loss)
                total += loss.detach()
            learner.update(step, rate_factor)
            losses.append(total.item() / self.accelerator.num_processes)
        self.losses.append(self._total(losses))
        if not math.isfinite(sum(self.losses[-1])):
            raise UserError(f"The loss is not finite at step {step + 1}. Lower learning_rate.")

    def _total(self, values: list[float]) -> list[float]:
        tensor = torch.tensor(values, device=self.compute.device)
        return self.accelerator.reduce(tensor, "sum").tolist()

    def _rate_factor(self, step: int) -> float:
        warmup = min(1.0, (step + 1) / (self.settings.warmup_steps + 1))
        angle = math.pi * step / self.settings.steps if self.settings.cosine_decay else 0
        return warmup * (1 + math.cos(angle)) / 2

    def _preview(self, task: Task, done: int) -> None:
        steps = self.settings.steps
        due = done == 1 or done * PREVIEWS // steps > (done - 1) * PREVIEWS // steps
        if task.preview and due and self.is_main:
            with torch.no_grad(), self.compute.autocast():
                self.previews[done] = torch.from_numpy(task.preview())

    def _save(self, learners: list[Learner]) -> None:
        if self.runtime.checkpoints and self.is_main:
            snapshots = [learner.snapshot() for learner in learners]
            state = {"learners": snapshots, "losses": self.losses, "previews": self.previews}
            save_checkpoint(
                self.runtime.checkpoints, len(self.losses), state | {"seconds": self.seconds}
            )

    def _resume(self, learners: list[Learner]) -> None:
        if self.runtime.checkpoints and (state := load_checkpoint(self.runtime.checkpoints)):
            for learner, snapshot in zip(learners, state["learners"], strict=True):
                learner.restore(snapshot)
            self.losses, self.previews = state["losses"], state["previews"]
            self.seconds = state["seconds"]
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
