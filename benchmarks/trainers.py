"""One trainer in a process of its own: ``python trainers.py NAME SAMPLE BATCH STEPS``.

It trains the default model on the order of its cosines, with AdamW, clipping and dropout, in bf16.
For each line of input it takes STEPS steps and prints their seconds.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from qmkit.model import default


def ours(sample: Path, batch: int) -> None:
    """Run ``qm-train`` as it is."""
    from qmkit.train.pipeline import Files, train
    from qmkit.train.settings import Choices

    train(Files(sample), Choices(batch_size=batch), sample.with_name("ours"), device="cpu")


def theirs(sample: Path, batch: int) -> None:
    """Run sentence-transformers' trainer, without the fused attention that is slow in bf16."""
    import sentence_transformers as st
    from datasets import Dataset
    from sentence_transformers.sentence_transformer.losses import CoSENTLoss

    options = {"model_kwargs": {"attn_implementation": "eager"}, "revision": default.REVISION}
    model = st.SentenceTransformer(default.NAME, device="cpu", **options)
    arguments = st.SentenceTransformerTrainingArguments(
        output_dir=str(sample.with_name("theirs")),
        per_device_train_batch_size=batch,
        bf16=True,
        use_cpu=True,
        optim="adamw_torch_fused",
        report_to="none",
        disable_tqdm=True,
    )
    rows = Dataset.from_list(json.loads(sample.read_text()))
    trainer = st.SentenceTransformerTrainer(model, arguments, rows, loss=CoSENTLoss(model))
    if not trainer.accelerator.native_amp:
        sys.exit("the peer is not training in bf16")
    trainer.train()


def main() -> None:
    """Train, pausing between rounds."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    name, sample, batch, steps = sys.argv[1:]
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print what they like.
    taken, started = 0, 0.0

    def after_step(*_: Any) -> None:
        nonlocal taken, started
        if taken % int(steps) == 0:
            print(time.perf_counter() - started, file=replies, flush=True)
            sys.stdin.readline()
            started = time.perf_counter()
        taken += 1

    register_optimizer_step_post_hook(after_step)
    (ours if name == "qmkit" else theirs)(Path(sample), int(batch))


if __name__ == "__main__":
    main()
