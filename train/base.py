"""The pretrained model that training starts from."""

from pathlib import Path
from typing import Any

import transformers
from msgspec.structs import replace

from qmkit.errors import InputError
from qmkit.export import bert
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.pretrained import load_pretrained
from qmkit.export.text import write_tokenizer
from qmkit.text.rules import Template, TextRules
from qmkit.train.data import NORMALIZER
from qmkit.train.settings import Settings

_HEAD = "pooler", "classifier"
"""The weights that a base may lack, as training makes them anew."""
_ERNIE_SETTINGS = (
    "vocab_size hidden_size num_hidden_layers num_attention_heads intermediate_size hidden_act "
    "hidden_dropout_prob attention_probs_dropout_prob max_position_embeddings type_vocab_size "
    "layer_norm_eps pad_token_id"
)


def text_rules(base: Checkpoint, settings: Settings, folder: Path) -> TextRules:
    """Write the base's tokenizer into ``folder``, and return the rules of the model to be."""
    rules = write_tokenizer(base, folder, settings.max_length, cross=settings.reads_both)
    template = rules.template
    if "type_vocab_size" not in base.config and not bert.supports(base.config):
        template = replace(template, second_segment=0)  # DistilBERT has BERT's tokenizer only.
    if settings.architecture == "imaf":
        start, end = template.start, template.end
        template = Template(start, end + start, end, len(end), second_segment=1, apart=True)
    return replace(
        rules, normalizer=NORMALIZER, template=template, ordered=settings.kind == "cross"
    )


def width_of(base: Checkpoint) -> int:
    """Return the size of the base's token states."""
    if width := bert.width_of(base.config):
        return width
    raise InputError(f"{base.name} is not an encoder of the BERT family; name another --base")


def load_encoder(base: Checkpoint) -> Any:
    """Return the base as a bare transformers encoder."""
    model = load_pretrained(base, classifier=False, new=_HEAD)
    if getattr(model, "pooler", None) is not None:
        model.pooler.requires_grad_(False)  # It is saved, but takes no part.
    return model


def load_classifier(base: Checkpoint, *, ernie: bool) -> Any:
    """Return the base with a head that gives one logit. As ``ernie``, a BERT changes classes."""
    family = base.config["model_type"]
    if ernie and family not in ("bert", "ernie"):
        raise InputError(f"--arch ernie needs an ERNIE or BERT base, not {family}; use cross")
    labels = {"id2label": {0: "match"}, "label2id": {"match": 0}, "problem_type": None}
    model = load_pretrained(base, classifier=True, new=_HEAD, **labels)
    if ernie and family == "bert":
        sizes = {name: getattr(model.config, name) for name in _ERNIE_SETTINGS.split()}
        source, config = model.base_model, transformers.ErnieConfig(**sizes, **labels)
        model = transformers.ErnieForSequenceClassification(config)
        model.base_model.load_state_dict(source.state_dict())
    return model
