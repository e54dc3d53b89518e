import onnx
import onnxruntime
import pytest

from msdgr.packs.extractor import INTEGER_NETWORK
from msdgr.packs.pack import pack_folder
from msdgr.runtime.gpu import in_half_precision
from msdgr.runtime.session import BATCH_AXIS, CUDA

PACKS = pack_folder("face").parents[1]
IN_INTEGERS = (INTEGER_NETWORK, "patch-upper.onnx", "patch-half.onnx")
NETWORKS = sorted(path for path in PACKS.rglob("*.onnx") if path.name not in IN_INTEGERS)


@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_node_runs_on_the_gpu(path):
    onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name(BATCH_AXIS, 4)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(in_half_precision(onnx.load(path)), options, providers=[CUDA])
    assert session.get_providers()[0] == CUDA
