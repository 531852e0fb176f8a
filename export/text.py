"""Carrying a checkpoint's tokenizer and text settings over to a model folder."""

import json
import shutil
from pathlib import Path
from typing import Final

from msgspec.structs import replace
from tokenizers import Tokenizer as Backend
from tokenizers import implementations, processors

from qmkit.errors import InputError
from qmkit.export.bert import first_position
from qmkit.export.checkpoint import Checkpoint, read_json
from qmkit.text.rules import Normalizer, Template, TextRules
from qmkit.text.tagger import DICTIONARY
from qmkit.text.tokenizer import Tokenizer

_JSON: Final = "tokenizer.json"
_PIECES: Final = "sentencepiece.model"
THEIR_PIECES = "sentencepiece.bpe.model"


def write_rules(checkpoint: Checkpoint, folder: Path, max_length: int | None) -> TextRules:
    """Write what a checkpoint needs to read text into ``folder``, and return its rules."""
    if not checkpoint.record:
        return write_tokenizer(checkpoint, folder, max_length, cross=checkpoint.kind == "cross")
    rules = checkpoint.record.text
    cross = checkpoint.kind == "cross" and not rules.template.apart
    written = write_tokenizer(checkpoint, folder, max_length or rules.max_length, cross=cross)
    _copy_dictionary(checkpoint, folder)
    return replace(rules, max_length=written.max_length)


def _copy_dictionary(checkpoint: Checkpoint, folder: Path) -> None:
    if checkpoint.record and DICTIONARY in checkpoint.record.checksums:
        shutil.copyfile(checkpoint.root / DICTIONARY, folder / DICTIONARY)


def write_tokenizer(
    checkpoint: Checkpoint, folder: Path, max_length: int | None, *, cross: bool
) -> TextRules:
    """Write the tokenizer into ``folder``, and return the rules that make it agree with its own."""
    settings = read_json(checkpoint.folder / "tokenizer_config.json")
    sentence = read_json(checkpoint.folder / "sentence_bert_config.json")
    if settings.get("truncation_side", "right") != "right":
        raise InputError("this tokenizer cuts text from the left, which is not supported")
    normalizer = Normalizer(
        lowercase=bool(sentence.get("do_lower_case")),
        plain_punctuation=checkpoint.is_ours,
        prefix=_prompt(checkpoint),
    )
    pieces = checkpoint.folder / THEIR_PIECES
    if tokenizer := load_tokenizer(checkpoint):
        if tokenizer.get_vocab_size() > checkpoint.config.get("vocab_size", float("inf")):
            raise InputError(
                f"the tokenizer of {checkpoint.name} has more tokens than its model; "
                "save the tokenizer that it was trained with"
            )
        template = _template(tokenizer, cross=cross)
        (folder / _JSON).write_text(_for_plain_text(tokenizer), "utf-8")
    elif pieces.is_file() and checkpoint.config["model_type"] == "xlm-roberta":
        template = Template([0], [2, 2] if cross else [], [2])
        shutil.copyfile(pieces, folder / _PIECES)
    else:
        raise InputError(
            f"{checkpoint.name} has no tokenizer.json or vocab.txt; save its tokenizer"
        )
    inputs = settings.get("model_input_names", ["token_type_ids"])
    if checkpoint.config.get("type_vocab_size", 2) < 2 or "token_type_ids" not in inputs:
        template = replace(template, second_segment=0)
    limit = longest_input(checkpoint)
    if max_length is not None and not template.size + 2 <= max_length <= limit:
        raise InputError(f"--max-length must be from {template.size + 2} to {limit} for this model")
    own = sentence.get("max_seq_length") or settings.get("model_max_length") or limit
    length = max_length or int(min(own, limit))
    return TextRules(normalizer, _JSON if tokenizer else _PIECES, template, length)


def longest_input(checkpoint: Checkpoint) -> int:
    """Return the number of tokens for which the model has positions."""
    positions: int = checkpoint.config.get("max_position_embeddings", 512)
    return positions - first_position(checkpoint.config)


def copy_tokenizer(
    checkpoint: Checkpoint, own: Tokenizer, written: Path, folder: Path, texts: list[str] | None
) -> Tokenizer:
    """Copy the tokenizer to ``folder``, as a SentencePiece file if that splits ``texts`` alike.

    XLM-R's loads in a quarter of the memory and a third of the time that its JSON takes. It
    breaks a rare tie differently, so an export that must be exact passes no texts.
    """
    _copy_dictionary(checkpoint, folder)
    rules, pieces = own.rules, checkpoint.folder / THEIR_PIECES
    if texts and rules.tokenizer == _JSON and pieces.is_file():
        added = read_json(checkpoint.folder / _JSON).get("added_tokens", [])
        words = map(rules.normalizer.apply, [*texts, *(token["content"] for token in added)])
        shutil.copyfile(pieces, folder / _PIECES)
        lighter = Tokenizer(folder, replace(rules, tokenizer=_PIECES))
        if all(lighter.encode(text) == own.encode(text) for text in words):
            return lighter
        (folder / _PIECES).unlink()
    shutil.copyfile(written / rules.tokenizer, folder / rules.tokenizer)
    return own


def _prompt(checkpoint: Checkpoint) -> str:
    config = read_json(checkpoint.root / "config_sentence_transformers.json")
    prompt: str = (config.get("prompts") or {}).get(config.get("default_prompt_name"), "")
    modules = [read_json(folder / "config.json") for _, folder in checkpoint.modules]
    if prompt and (
        checkpoint.kind == "cross" or not all(m.get("include_prompt", 1) for m in modules)
    ):
        raise InputError("this model's use of a prompt is not supported; unset default_prompt_name")
    return prompt


def load_tokenizer(checkpoint: Checkpoint) -> Backend | None:
    """Build the tokenizer as transformers would: its settings outrank ``tokenizer.json``."""
    folder = checkpoint.folder
    settings = read_json(folder / "tokenizer_config.json")
    try:
        if (folder / _JSON).is_file():
            tokenizer = Backend.from_file(str(folder / _JSON))
        elif (folder / "vocab.txt").is_file():
            wordpiece = implementations.BertWordPieceTokenizer(str(folder / "vocab.txt"))
            tokenizer = Backend.from_str(wordpiece.to_str())
        elif (folder / "merges.txt").is_file():
            files = str(folder / "vocab.json"), str(folder / "merges.txt")
            tokenizer = Backend.from_str(implementations.ByteLevelBPETokenizer(*files).to_str())
            marks = [(mark, tokenizer.token_to_id(mark)) for mark in ("</s>", "<s>")]
            tokenizer.post_processor = processors.RobertaProcessing(*marks)
        else:
            return None
    except Exception as error:  # tokenizers raises nothing narrower.
        raise InputError(
            f"the tokenizer in {folder} is damaged ({error}); save it again"
        ) from error
    if not (folder / _JSON).is_file():
        added = read_json(folder / "added_tokens.json")
        tokenizer.add_tokens(sorted(added, key=added.__getitem__))
    generic = settings.get("tokenizer_class") in ("PreTrainedTokenizerFast", "TokenizersBackend")
    if type(tokenizer.normalizer).__name__ == "BertNormalizer" and not generic:
        tokenizer.normalizer.lowercase = settings.get("do_lower_case", True)
        tokenizer.normalizer.strip_accents = settings.get("strip_accents")
        tokenizer.normalizer.handle_chinese_chars = settings.get("tokenize_chinese_chars", True)
    if type(tokenizer.pre_tokenizer).__name__ == "ByteLevel" and not generic:
        tokenizer.pre_tokenizer.add_prefix_space = settings.get("add_prefix_space", False)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _template(tokenizer: Backend, *, cross: bool) -> Template:
    """Read the special tokens off an example."""
    example = tokenizer.encode("a", "b" if cross else None)
    ids, types = example.ids, example.type_ids
    text = [at for at, special in enumerate(example.special_tokens_mask) if not special]
    start, end = text[0], text[-1] + 1
    middle = [at for at in range(start, end) if at not in text]
    return Template(
        start=ids[:start],
        middle=[ids[at] for at in middle],
        end=ids[end:],
        first_segment_extra=sum(types[at] == 0 for at in middle),
        second_segment=types[end - 1],
    )


def _for_plain_text(tokenizer: Backend) -> str:
    """Return the tokenizer's JSON, such that no typed text can spell a special token."""
    content = json.loads(tokenizer.to_str())
    if content["model"]["type"] == "Unigram":
        # Its vocabulary would match "</s>" like any word. No word holds a space.
        specials = {token["content"] for token in content["added_tokens"] if token["special"]}
        for entry in content["model"]["vocab"]:
            entry[0] = f" {entry[0]}" if entry[0] in specials else entry[0]
        for token in content["added_tokens"]:
            token["content"] = " " * token["special"] + token["content"]
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))
