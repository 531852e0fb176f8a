"""The list of tokens in a model folder's tokenizer file, and writing the file with fewer."""

import json
from pathlib import Path
from typing import NamedTuple

from qmkit.errors import InputError

_WORD_START = "▁"


class Token(NamedTuple):
    """A token without its vocabulary's marks."""

    text: str
    starts_word: bool


def _from_piece(piece: str) -> Token:
    return Token(piece.removeprefix(_WORD_START), piece.startswith(_WORD_START))


class JsonTokens:
    """A Unigram or WordPiece ``tokenizer.json``.

    Attributes:
        tokens: By id.
        special: The ids that cannot go.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._content = path, json.loads(path.read_bytes())
        model = self._content["model"]
        if model["type"] == "Unigram" and not model.get("byte_fallback"):
            self.tokens = [_from_piece(piece) for piece, _ in model["vocab"]]
            unknown = model["unk_id"]
        elif model["type"] == "WordPiece":
            mark, unknown = model["continuing_subword_prefix"], model["vocab"][model["unk_token"]]
            words = {number: word for word, number in model["vocab"].items()}
            listed = (words.get(number, "") for number in range(max(words) + 1))
            self.tokens = [Token(w.removeprefix(mark), not w.startswith(mark)) for w in listed]
        else:
            raise InputError(
                "--languages needs a SentencePiece or WordPiece vocabulary, and this model has "
                f"{model['type']}; leave it out"
            )
        self.special: set[int] = {unknown, *(each["id"] for each in self._content["added_tokens"])}

    def write(self, new: dict[int, int]) -> None:
        """Keep the tokens that have a new id."""
        content, model = self._content, self._content["model"]
        if model["type"] == "Unigram":
            model["vocab"] = [entry for old, entry in enumerate(model["vocab"]) if old in new]
            model["unk_id"] = new[model["unk_id"]]
        else:
            model["vocab"] = {word: new[old] for word, old in model["vocab"].items() if old in new}
        for token in content["added_tokens"]:
            token["id"] = new[token["id"]]
        content["post_processor"] = None  # It names old ids, and the manifest has the template.
        self._path.write_text(json.dumps(content, ensure_ascii=False), "utf-8")


class PieceTokens:
    """XLM-R's SentencePiece file, in which a piece's id is one more than its place."""

    def __init__(self, path: Path) -> None:
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        self._path, self._model = path, ModelProto.FromString(path.read_bytes())
        self.tokens = [Token("", False), *(_from_piece(each.piece) for each in self._model.pieces)]
        self.special = {0, 1, 2, 3}

    def write(self, new: dict[int, int]) -> None:
        """Keep the tokens that have a new id."""
        pieces = [each for old, each in enumerate(self._model.pieces, 1) if old in new]
        self._model.ClearField("pieces")
        self._model.pieces.extend(pieces)
        self._path.write_bytes(self._model.SerializeToString())
