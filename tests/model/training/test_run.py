import itertools

import pytest
import torch

from msdgr.training.common import run as runs
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap


@pytest.fixture(autouse=True)
def a_second_a_step(monkeypatch):
    monkeypatch.setattr(runs.time, "monotonic", itertools.count().__next__)


def counting_run(path):
    """Its weight counts the steps, and validation is best at 20."""
    model = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    model.weight.zero_()
    return Run(model, path, minutes=80 / 60, validate=lambda: abs(model.weight.item() - 20))


def test_a_stopped_run_goes_on_from_its_last_check_and_ends_with_its_best_weights(tmp_path):
    first = counting_run(tmp_path / "stage.safetensors")
    for _ in itertools.islice(first.rates(), 35):
        first.model.weight += 1
    second, seen = counting_run(first.path), []
    for _ in second.rates():
        seen.append(second.model.weight.item())
        second.model.weight += 1
    assert seen == list(range(30, 80))
    assert second.model.weight.item() == 20


def test_soap_solves_an_ill_conditioned_regression():
    torch.manual_seed(0)
    inputs = torch.randn(256, 8) * torch.logspace(0, -2, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    wanted, weights = torch.randn(8, 4), torch.zeros(8, 4, requires_grad=True)
    soap = Soap([weights])
    for step in range(2000):
        (inputs @ (weights - wanted)).square().mean().backward()
        soap.step(0.1 * (1 - step / 2000))
    torch.testing.assert_close(weights.detach(), wanted, atol=0.05, rtol=0)
