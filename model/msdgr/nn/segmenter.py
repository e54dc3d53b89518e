"""The iris segmenter: a small U-Net."""

from torch import Tensor, nn
from torch.nn import functional as F

from msdgr.nn.detector import channels_first, conv


class Segmenter(nn.Module):
    """Grey views (batch, 128, 128) to logits (batch, 3, 128, 128): pupil, iris and visible iris."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([
            nn.Sequential(nn.PixelUnshuffle(2), conv(4, 16), conv(16, 24, 2)),
            nn.Sequential(conv(24, 40, 2), conv(40, 40)),
            nn.Sequential(conv(40, 56, 2), conv(56, 56), conv(56, 56, dilation=2)),
        ])  # fmt: skip
        self.narrow = nn.ModuleList([nn.Conv2d(56, 40, 1), nn.Conv2d(40, 24, 1)])
        self.up = nn.ModuleList([conv(40, 40), conv(24, 24)])
        self.logits = nn.Conv2d(24, 3 * 4, 3, padding=1)

    def forward(self, pixels: Tensor) -> Tensor:
        maps, skips = channels_first(pixels[..., None]), []
        for step in self.down:
            maps = step(maps)
            skips.append(maps)
        for narrow, step, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            maps = step(skip + _doubled(narrow(maps)))
        return _doubled(F.pixel_shuffle(3 * self.logits(maps), 2))


def _doubled(maps: Tensor) -> Tensor:
    doubled: Tensor = F.interpolate(maps, scale_factor=2.0, mode="bilinear")
    return doubled
