"""Loading a checkpoint into transformers' classes, refusing one that they would misread."""

from typing import Any

import transformers

from qmkit.errors import InputError
from qmkit.export.checkpoint import Checkpoint


def load_pretrained(
    checkpoint: Checkpoint, *, classifier: bool, new: tuple[str, ...] = (), **changes: Any
) -> Any:
    """Return the model in float32, with ``changes`` to its configuration.

    transformers gives random values to weights that it cannot find. That is allowed only for
    those whose names hold one of ``new``.
    """
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    auto = transformers.AutoModelForSequenceClassification if classifier else transformers.AutoModel
    try:
        config = transformers.AutoConfig.from_pretrained(checkpoint.folder)
        config.update(changes)
        model, report = auto.from_pretrained(
            checkpoint.folder,
            config=config,
            attn_implementation="eager",
            dtype="float32",
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except Exception as error:  # transformers passes on the errors of several libraries.
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"cannot load {checkpoint.name} ({reason}); name another") from error
    # The optimum extra has transformers 4, which lists bare names.
    unfit = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    for key in sorted([*report["missing_keys"], *unfit]):
        if not any(part in key for part in new):
            raise InputError(
                f"{checkpoint.name} lacks {key}; its config.json does not fit its weights"
            )
    if any("distance_embedding" in key for key in report["unexpected_keys"]):
        raise InputError(
            f"{checkpoint.name} has relative position embeddings, which transformers 5 ignores; "
            "it can only be exported, in an environment with the [optimum] extra"
        )
    return model
