"""Figures for Prometheus, under TEI's names."""

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

_SECONDS = [0.001 * 2**power for power in range(16)]
_SIZES = [2**power for power in range(13)]


class Metrics:
    """One server's figures. The counts are gauges, as a counter's name would end in ``_total``."""

    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Gauge("te_request_count", "Requests received", ["method"], registry=own)
        self.successes = Gauge("te_request_success", "Requests answered", ["method"], registry=own)
        self.failures = Gauge("te_request_failure", "Requests refused", ["err"], registry=own)
        self.queued = Gauge("te_queue_size", "Pairs waiting or running", registry=own)
        self.seconds = Histogram(
            "te_request_duration", "Seconds to an answer", buckets=_SECONDS, registry=own
        )
        self.batches = Histogram(
            "te_batch_next_size", "Pairs or queries in a batch", buckets=_SIZES, registry=own
        )

    def text(self) -> bytes:
        """Return them all in Prometheus's text format."""
        return generate_latest(self._registry)
