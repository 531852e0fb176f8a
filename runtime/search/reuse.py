"""What a new index may take over from an earlier one."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from qmkit.errors import InputError, ModelError
from qmkit.files.faq import Faq
from qmkit.progress import Progress
from qmkit.scoring.nearest import Vectors
from qmkit.search.models import Models
from qmkit.search.stored import Saved, Stored
from qmkit.search.threshold import Threshold


def check_models(models: Models, stored: Stored, path: Path) -> None:
    """Refuse to open an index with any models but its own."""
    both = zip(models.identities(), (stored.matcher, stored.retriever), strict=True)
    for role, (own, earlier) in zip(("model", "retriever"), both, strict=True):
        if not own.succeeds(earlier):
            raise ModelError(
                f"the index {path} was made with another {role} ({earlier.name}); use that one, "
                f"or encode it anew with qm-search {path} --index {path} -m MODEL"
            )


def vectors_for(
    models: Models, texts: list[str], earlier: Saved | None, notes: list[str], progress: Progress
) -> Vectors:
    """Return a vector for each text, encoding only those that the earlier index lacks."""
    known: dict[str, int] = {}
    parts = []
    if earlier and earlier.stored.retriever.network != models.identities()[1].network:
        notes.append("the earlier index is of another model")
    elif earlier and earlier.vectors.shape[1] != models.width():
        raise InputError("the index is damaged: its vectors are not its model's; delete it")
    elif earlier and earlier.stored.encoded == texts:
        notes.append(f"encoded 0 texts, and reused {len(set(texts)):,}")
        return earlier.vectors
    elif earlier:
        # The model's own normalizer may make one text of a wording and its folded form.
        read = models.retriever.tokenizer.rules.normalizer.apply
        before = earlier.stored.encoded or earlier.stored.faq.wordings
        rows = {read(text): at for at, text in enumerate(before)}
        known = {text: at for text in texts if (at := rows.get(read(text))) is not None}
        parts.append(earlier.vectors)
    distinct = dict.fromkeys(texts)
    fresh = [text for text in distinct if text not in known]
    notes.append(f"encoded {len(fresh):,} texts, and reused {len(distinct) - len(fresh):,}")
    if fresh:
        encoded = models.encode(fresh, progress)
        known.update((text, at) for at, text in enumerate(fresh, sum(map(len, parts))))
        parts.append(encoded.vectors)
        if encoded.cut:
            notes.append(f"{encoded.cut:,} of those were cut to the model's length")
        if foreign := encoded.foreign.sum():
            notes.append(f"{foreign:,} of those are outside the model's languages")
    vectors = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return (
        vectors if fresh == texts and len(parts) == 1 else vectors[[*map(known.__getitem__, texts)]]
    )


def threshold_for(
    models: Models,
    faq: Faq,
    texts: list[str],
    stored: Stored,
    false_answers: float,
    notes: list[str],
) -> Threshold | None:
    """Return the earlier threshold if it still holds. One of the user's own outlasts edits."""
    earlier = stored.threshold
    both = list(zip(models.identities(), (stored.matcher, stored.retriever), strict=True))
    holds = all(own.succeeds(old) for own, old in both) and false_answers == earlier.false_answers
    is_current = stored.encoded is not None  # Format 1 scored pairs, and learned nothing.
    if is_current:
        holds = holds and all(own.curves == old.curves for own, old in both)
    if earlier.source == "faq":
        same_faq = texts == stored.encoded and all(
            getattr(faq, name) == getattr(stored.faq, name) for name in ("owners", "answers")
        )
        return earlier if holds and same_faq else None
    if not holds:
        notes.append(f"the earlier threshold, {earlier}, no longer applies")
    elif not is_current:  # The queries that it may have been fitted to are not stored.
        notes.append(f"the threshold, {earlier}, is from before scores moved; check it")
    return earlier if holds else None


def changes(earlier: Faq, faq: Faq) -> str:
    """Say how many entries came and went. One that was edited did both."""
    encode = msgspec.json.Encoder(enc_hook=str).encode
    old, new = (Counter(map(encode, each.rows)) for each in (earlier, faq))
    came, went = (new - old).total(), (old - new).total()
    return f"{came:,} {'entry' if came == 1 else 'entries'} came and {went:,} went"
