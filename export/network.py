"""A checkpoint's whole float graph, from token ids to a vector or log-odds."""

from collections.abc import Callable
from pathlib import Path

from qmkit.errors import InputError
from qmkit.export import bert, heads, tracing
from qmkit.export.channels import Channels, measure
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.graph import Graph
from qmkit.export.int8 import Quantizer
from qmkit.export.layers import add_layers
from qmkit.export.record import LAYERS
from qmkit.export.weights import Floats, read_weights
from qmkit.text.arrays import Integers
from qmkit.text.rules import Template

_IDS = "input_ids"


class Network:
    """Builds a checkpoint's graphs, with our own builder where it knows the architecture.

    Attributes:
        graph: The float graph.
        match_label: A cross-encoder's label that means a match.
        is_plain: Whether its graphs are our builder's alone, which `pairing.py` can divide.
    """

    def __init__(
        self, checkpoint: Checkpoint, match_label: str | None, scratch: Path, template: Template
    ) -> None:
        self._checkpoint = checkpoint
        self._segments = template.second_segment != 0
        self._apart = template.apart
        self._rows: Integers | None = None
        self._layers = checkpoint.root / LAYERS if (checkpoint.root / LAYERS).exists() else None
        self._labels = heads.label_names(checkpoint.config)
        self.match_label = None
        if checkpoint.kind == "cross" and not self._layers:
            self.match_label = self._labels[heads.find_match_label(self._labels, match_label)]
        elif match_label is not None:
            raise InputError("--match-label is for a classifier, and this model has no labels")
        self._weights = (
            read_weights(checkpoint.folder) if bert.supports(checkpoint.config) else None
        )
        self.is_plain = bool(self._weights) and not self._layers
        self.graph = (
            self._build({}) if self._weights else self._end(tracing.trace(checkpoint, scratch))
        )

    def keep_tokens(self, rows: Integers) -> None:
        """From now on, build graphs whose token ids are positions in ``rows``."""
        self._rows = rows
        self.graph = self._with_rows(self.graph.copy())

    def _with_rows(self, graph: Graph) -> Graph:
        if self._rows is None:
            return graph
        tables = {n.input[0] for n in graph.nodes if n.op_type == "Gather" and n.input[1] == _IDS}
        readers = {node.op_type for node in graph.nodes if _IDS in node.input}
        if not readers <= {"Gather", "Shape"} or not tables <= graph.weights.keys():
            raise InputError("--languages cannot trim this architecture; leave it out")
        for name in tables:
            graph.weights[name] = graph.weights[name][self._rows]
        return graph

    def quantizer(self, run: Callable[[Graph], Floats]) -> Quantizer:
        """Return a quantizer. Our own graphs are first balanced on the text behind ``run``."""
        if not self._weights:
            return Quantizer(self.graph, {})
        balanced = self._build(measure(self.graph, run))
        return Quantizer(balanced, measure(balanced, run))

    def _build(self, channels: dict[str, Channels]) -> Graph:
        assert self._weights
        checkpoint = self._checkpoint
        builder = bert.Builder(
            checkpoint.config, self._weights, channels, segments=self._segments, apart=self._apart
        )
        if self._layers:
            states = builder.encode(first_token_only=False)
            builder.graph.output = add_layers(builder.graph, states, self._layers)
        elif checkpoint.kind == "cross":
            builder.graph.output = builder.classify(builder.encode(first_token_only=True))
        else:
            first_only = heads.pooling_modes(checkpoint) == ["cls"]
            builder.graph.output = builder.encode(first_token_only=first_only)
        return self._with_rows(self._end(builder.graph))

    def _end(self, graph: Graph) -> Graph:
        if self.match_label is not None:
            match = self._labels.index(self.match_label)
            graph.output = heads.add_log_odds(graph, graph.output, len(self._labels), match)
        elif not self._layers:
            graph.output = heads.add_sentence_vector(graph, graph.output, self._checkpoint)
        elif self._checkpoint.kind == "sentence":
            graph.output = heads.add_unit(graph, graph.output)
        if self._checkpoint.kind == "cross":
            graph.output = heads.add_pair_vector(graph.prune(), graph.output)
        return graph.prune()
