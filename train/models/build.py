"""Making the model that the settings ask for."""

from qmkit.errors import InputError
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.heads import pooling_modes
from qmkit.export.text import load_tokenizer
from qmkit.text.tokenizer import Tokenizer
from qmkit.train.base import load_classifier, load_encoder
from qmkit.train.models.common import PairModel
from qmkit.train.models.cross import Cross
from qmkit.train.models.dssm import Dssm, DssmLayers
from qmkit.train.models.encoder import Encoder
from qmkit.train.models.glyce import Glyce, GlyceLayers
from qmkit.train.models.imaf import Imaf, ImafLayers
from qmkit.train.models.layers import quicken_dropout
from qmkit.train.models.siamese import Siamese
from qmkit.train.settings import Settings


def build_model(settings: Settings, base: Checkpoint, tokenizer: Tokenizer) -> PairModel:
    """Return the untrained model."""
    name, rules = settings.architecture, tokenizer.rules
    classifies = name in ("cross", "ernie")
    pretrained = load_classifier(base, ernie=name == "ernie") if classifies else load_encoder(base)
    encoder = Encoder(pretrained, rules.template.second_segment if settings.reads_both else 0)
    if settings.freeze_base:
        encoder.requires_grad_(False)
    model: PairModel
    if classifies:
        model = Cross(encoder, tokenizer, None)
    elif name == "siamese":
        model = Siamese(encoder, tokenizer, first_token=pooling_modes(base) == ["cls"])
    elif not encoder.packs:
        raise InputError(f"--arch {name} needs a BERT, ERNIE, RoBERTa or XLM-R base; name another")
    elif name == "glyce":
        words = load_tokenizer(base)
        model = Glyce(encoder, tokenizer, GlyceLayers(encoder, words.get_vocab() if words else {}))
    elif name == "imaf":
        model = Imaf(encoder, tokenizer, ImafLayers(settings, encoder.width, len(rules.tags)))
    else:
        model = Dssm(encoder, tokenizer, DssmLayers(settings, encoder.width))
    quicken_dropout(model)
    return model
