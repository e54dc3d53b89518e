import json
import subprocess
import sys

import pytest
import torch

from examples.local_service import environment
from msdgr import SetupError
from msdgr.training.common.machine import training_on
from tests.model.training.launch import torchrun

# Each process starts from its own weight and is pulled to its own goal, 0 or 10.
SCRIPT = """
import os, sys, torch
from pathlib import Path
from msdgr.training.common.machine import together, training_on
from msdgr.training.common.run import Run
from msdgr.training.common.soap import Soap

rank, folder = int(os.environ["RANK"]), Path(sys.argv[1])
model = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.constant_(model.weight, rank - 3)
run, soap, seen = Run(model, folder / "stage.safetensors", 0.05, lambda: 0.0), Soap(model.parameters()), []
with training_on("cpu"), together(model):
    for rate in run.rates():
        run.descend(pull=(model.weight - 10 * rank).square().sum())
        seen.append([model.weight.item(), model.weight.grad.item()])
        gradient = model.weight.grad
        soap.step(0.1 * rate)
        seen[-1].append(gradient.item())
(folder / f"{rank}.json").write_text(str(seen))
"""


def test_two_processes_take_the_same_steps_on_the_mean_of_their_gradients(tmp_path):
    command = [*torchrun(), sys.executable, "-c", SCRIPT, tmp_path]
    done = subprocess.run(command, env=environment(GLOO_SOCKET_IFNAME="lo"), capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    first, second = (torch.tensor(json.loads((tmp_path / f"{rank}.json").read_text())) for rank in (0, 1))
    assert first[0].tolist() == [-3, -6, -16]
    assert second[0].tolist() == [-3, -26, -16]
    assert torch.equal(first[:, 0], second[:, 0])
    assert first[-1, 0] > -3


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_never_passed_over_in_silence():
    with pytest.raises(SetupError, match="no GPU"), training_on("cuda"):
        pass
