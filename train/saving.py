"""A trained model as a folder, which transformers or sentence-transformers can also load."""

import shutil
import tempfile
from pathlib import Path

import msgspec
from safetensors.torch import load_file, save_file
from tokenizers import normalizers

from qmkit.export import text
from qmkit.export.checkpoint import Checkpoint, read_json
from qmkit.export.examples import Examples
from qmkit.export.record import HELD_OUT, LAYERS
from qmkit.files.output import Format, write_table
from qmkit.model.manifest import write_json
from qmkit.text.rules import PLAIN
from qmkit.text.tokenizer import Tokenizer
from qmkit.train.models.build import build_model
from qmkit.train.models.common import PairModel
from qmkit.train.models.siamese import Siamese
from qmkit.train.settings import Settings
from qmkit.train.tracing import trace

LAYER_WEIGHTS = "layers.safetensors"

_SPECIAL_TOKENS = {
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "mask_token": ("[MASK]", "<mask>"),
}


def save_model(model: PairModel, base: Checkpoint, folder: Path) -> None:
    """Write the weights, the tokenizer and any layers of the model's own."""
    model.to("cpu").eval()
    model.encoder.model.save_pretrained(folder)
    _save_tokenizer(model, base, folder)
    if isinstance(model, Siamese):
        _save_pooling(model, folder)
    if model.layers:
        save_file(model.layers.state_dict(), folder / LAYER_WEIGHTS)
        trace(model.layers, model.encoder.width, folder / LAYERS)
    for path in folder.glob("*.safetensors"):  # They are written for their owner's eyes only.
        shutil.copymode(folder / "config.json", path)


def load_model(checkpoint: Checkpoint) -> PairModel:
    """Return the model that ``qm-train`` saved, in torch."""
    assert checkpoint.record
    settings = msgspec.convert(checkpoint.record.job["settings"], Settings)
    with tempfile.TemporaryDirectory() as name:
        tokenizer = Tokenizer(Path(name), text.write_rules(checkpoint, Path(name), None))
    model = build_model(settings, checkpoint, tokenizer)
    if model.layers:
        model.layers.load_state_dict(load_file(checkpoint.root / LAYER_WEIGHTS))
    return model.eval()


def save_held_out(examples: Examples, folder: Path) -> None:
    """Write the held-out pairs as a pair file."""
    rows = ((*p, int(label)) for p, label in zip(examples.pairs, examples.labels, strict=True))
    with (folder / HELD_OUT).open("wb") as stream:
        write_table(stream, Format.JSONL, ["text_a", "text_b", "label"], rows)


def _save_tokenizer(model: PairModel, base: Checkpoint, folder: Path) -> None:
    """Save the base's tokenizer with as much of our normalizer as its format can say."""
    if (base.folder / text.THEIR_PIECES).is_file():
        shutil.copyfile(base.folder / text.THEIR_PIECES, folder / text.THEIR_PIECES)
    rules = model.tokenizer.rules
    settings = read_json(base.folder / "tokenizer_config.json")
    if tokenizer := text.load_tokenizer(base):
        if not base.record:
            plain = [normalizers.Replace(chr(old), chr(new)) for old, new in PLAIN.items()]
            own = [] if tokenizer.normalizer is None else [tokenizer.normalizer]
            steps = [normalizers.NFKC(), *plain, normalizers.Lowercase(), *own]
            tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        specials = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
        segments = model.encoder.model.config.to_dict().get("type_vocab_size", 0) > 1
        settings = {
            # Any other class would rebuild the normalizer from its own settings.
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", *["token_type_ids"] * segments, "attention_mask"],
            **{
                k: mark
                for k, marks in _SPECIAL_TOKENS.items()
                for mark in marks
                if mark in specials
            },
        }
    write_json(folder / "tokenizer_config.json", settings | {"model_max_length": rules.max_length})


def _save_pooling(model: Siamese, folder: Path) -> None:
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{name}"}
        for at, (name, path) in enumerate([("Transformer", ""), ("Pooling", "1_Pooling")])
    ]
    pooling = {
        "word_embedding_dimension": model.encoder.width,
        "pooling_mode_cls_token": model.first_token,
        "pooling_mode_mean_tokens": not model.first_token,
    }
    length = {"max_seq_length": model.tokenizer.rules.max_length}
    (folder / "1_Pooling").mkdir()
    write_json(folder / "1_Pooling/config.json", pooling)
    write_json(folder / "modules.json", modules)
    write_json(folder / "sentence_bert_config.json", length)
