"""One stage of training. It has a time limit, can be resumed, and keeps its best weights."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from msdgr.training.common.machine import is_leader, leaders

log = logging.getLogger(__name__)

WARM_UP_STEPS = 40
CHECKS = 8
PROGRESS_SECONDS = 60


@dataclass
class Run:
    """Trains `model` for `minutes` in all, however many times it is stopped and started.

    `validate` returns a loss. When the run ends, `model` holds the weights that had the least.
    With `must_gain`, the weights that it started with compete too.
    """

    model: nn.Module
    path: Path
    minutes: float
    validate: Callable[[], float]
    must_gain: bool = False
    _losses: dict[str, list[Tensor]] = field(default_factory=lambda: defaultdict(list))

    def rates(self) -> Iterator[float]:
        """Yield each step's share of the full learning rate: a warm-up, a plateau, then a fall."""
        latest = self.path.with_suffix(".latest")
        budget, spent, best = self.minutes * 60, 0.0, float("inf")
        if latest.exists():
            spent, best = self._load(latest)
            log.info("%s: going on from %.1f of %.1f minutes", self.path.stem, spent / 60, self.minutes)
        elif self.must_gain and budget > 0 and is_leader():
            self.model.eval()
            with torch.no_grad():
                best = self.validate()
            self._save(self.path, spent, best)
        step, told = 0, spent
        while spent < budget:
            self.model.train()
            start = time.monotonic() - spent
            until = min(spent + budget / CHECKS, spent + 600, budget)
            while spent < until:
                step += 1
                yield min(step / WARM_UP_STEPS, 1, 1.6 * (1 - spent / budget))
                (spent,) = leaders(time.monotonic() - start)
                if spent - told > PROGRESS_SECONDS:
                    told = spent
                    log.info("%s: %.0f of %.0f minutes", self.path.stem, spent / 60, self.minutes)
            self.model.eval()
            if not is_leader():
                continue
            with torch.no_grad():
                loss = self.validate()
            if loss < best:
                best = loss
                self._save(self.path, spent, best)
            self._save(latest, spent, best)
            means = " ".join(f"{k} {torch.stack(v).mean():.4f}" for k, v in sorted(self._losses.items()))
            log.info(
                "%s %3.0f%% step %d: validation %.4f; %s",
                self.path.stem, min(100 * spent / budget, 100), step, loss, means,
            )  # fmt: skip
            self._losses.clear()
        if is_leader() and self.path.exists():
            self._load(self.path)
        self.model.eval()

    def descend(self, **losses: Tensor) -> None:
        """Back-propagate the sum of named losses, and note each for the log."""
        torch.stack(list(losses.values())).sum().backward()
        for name, loss in losses.items():
            self._losses[name].append(loss.detach())  # Reading the value would make a GPU wait.

    def _save(self, path: Path, spent: float, best: float) -> None:
        weights = {name: tensor.contiguous().cpu() for name, tensor in self.model.state_dict().items()}
        partial = path.with_suffix(".partial")
        save_file(weights, partial, {"spent": str(spent), "best": str(best)})
        partial.replace(path)

    def _load(self, path: Path) -> tuple[float, float]:
        self.model.load_state_dict(load_file(path))
        with safe_open(path, "pt") as file:
            notes = file.metadata()
        return float(notes["spent"]), float(notes["best"])
