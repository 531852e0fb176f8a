"""An LSTM or GRU over padded rows, whose results do not depend on the padding."""

import torch
from torch import Tensor, nn


class Recurrent(nn.Module):
    """Reads each row forwards and, if asked, backwards from its own last token.

    Packed sequences would do the same, but they neither trace nor use the CPU's fast kernels.
    """

    def __init__(self, cell: type[nn.LSTM | nn.GRU], reads: int, width: int, *, both: bool) -> None:
        super().__init__()
        sizes = [width // 2, width - width // 2] if both else [width]
        self.ways = nn.ModuleList(cell(reads, size, batch_first=True) for size in sizes)

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        """Return a state for each token."""
        output: Tensor = self.ways[0](states)[0]
        if len(self.ways) == 1:
            return output
        counted = present.long()
        mirror = (counted.sum(1, keepdim=True) - counted.cumsum(1))[:, :, None]
        backwards = self.ways[1](states.gather(1, mirror.expand_as(states)))[0]
        return torch.cat([output, backwards.gather(1, mirror.expand_as(backwards))], dim=2)
