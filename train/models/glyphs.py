"""What a vocabulary's Chinese characters look like, and the CNN that reads them."""

from collections.abc import Mapping
from importlib.resources import files

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn

from qmkit.errors import InputError
from qmkit.text.arrays import padded
from qmkit.text.language import count_words

WIDTH = 128

_PIXELS = 24
_SIMPLIFIED_CHINESE = 2
"""Which of the collection's fonts."""
_CHARACTERS_PER_TOKEN = 6


def draw(characters: list[str]) -> NDArray[np.uint8]:
    """Return a bitmap of each character in Noto Sans CJK."""
    path = files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"
    font = ImageFont.truetype(str(path), _PIXELS, index=_SIMPLIFIED_CHINESE)
    images = [Image.new("L", (_PIXELS, _PIXELS)) for _ in characters]
    for image, character in zip(images, characters, strict=True):
        ImageDraw.Draw(image).text((_PIXELS / 2, _PIXELS / 2 - 1), character, 255, font, "mm")
    return np.stack([np.asarray(image) for image in images])


class Glyphs(nn.Module):
    """Gives a token the mean vector of its characters' glyphs, or zeros if it has none."""

    bitmaps: Tensor
    rows: Tensor
    """For each token id, its row of ``spellings``. Row 0 is empty."""
    spellings: Tensor
    """Characters, numbered from 1."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        super().__init__()
        numbers: dict[str, int] = {}
        rows, spellings = np.zeros(max(vocabulary.values(), default=0) + 1, np.int64), [[0]]
        for token in sorted(token for token in vocabulary if count_words(token)[0]):
            chinese = [c for c in token if count_words(c)[0]][:_CHARACTERS_PER_TOKEN]
            rows[vocabulary[token]] = len(spellings)
            spellings.append([numbers.setdefault(c, len(numbers) + 1) for c in chinese])
        if not numbers:
            raise InputError("--arch glyce needs a base with Chinese characters; name another")
        arrays = {"bitmaps": draw([" ", *numbers]), "rows": rows, "spellings": padded(spellings)}
        for name, array in arrays.items():
            self.register_buffer(name, torch.as_tensor(array), persistent=False)
        # As in the paper, it ends on a grid of two by two: a character's four quarters.
        self.cnn = nn.Sequential(
            *(nn.Conv2d(1, 32, 5, stride=2, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3)),
            *(nn.Flatten(), nn.Linear(64 * 2 * 2, WIDTH), nn.LayerNorm(WIDTH)),
        )
        self.reader = nn.Linear(WIDTH, len(numbers) + 1)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the tokens' vectors."""
        return self.read(self.rows[ids])[0]

    def read(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the vectors of rows of ``spellings``, and the loss of naming each character."""
        spelled = self.spellings[rows]
        characters, where = torch.unique(spelled, return_inverse=True)
        vectors = self.cnn(self.bitmaps[characters, None] / 255)
        present = spelled[..., None] > 0
        total = (nn.functional.embedding(where, vectors) * present).sum(-2)
        loss = nn.functional.cross_entropy(self.reader(vectors), characters)
        return total / present.sum(-2).clamp(min=1), loss


class GlyphTable(nn.Module):
    """What a trained CNN gives for every token, to be looked up."""

    def __init__(self, glyphs: Glyphs) -> None:
        super().__init__()
        with torch.no_grad():
            parts = [
                glyphs.read(rows)[0]
                for rows in torch.split(torch.arange(len(glyphs.spellings)), 1024)
            ]
        self.table = nn.Parameter(torch.cat(parts))
        self.rows = nn.Parameter(glyphs.rows, requires_grad=False)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the tokens' vectors."""
        rows = nn.functional.embedding(ids, self.rows[:, None])[..., 0]  # It traces as a Gather.
        return nn.functional.embedding(rows, self.table)
