"""What a server takes on at once, and how it says no."""

from dataclasses import dataclass, fields

from qmkit.errors import InputError

READING_SECONDS = 30
"""How long the headers may take to come, and then the body."""
WHERE_BYTES = 4096
"""The size of a filter as compact JSON. It is kept for as long as its index is."""

REFUSALS = {
    400: ("Empty", "The body is not JSON, or has nothing to score"),
    401: ("Unauthorized", "The API key is missing or wrong"),
    403: ("Forbidden", "A server with no API key was called by another name than localhost"),
    404: ("NotFound", "There is no FAQ"),
    408: ("Timeout", "The body came too slowly"),
    413: ("Validation", "The body is too large"),
    415: ("Validation", "The body is not declared as JSON"),
    422: ("Validation", "The body has the wrong shape, too much in it, or an unknown column"),
    424: ("Backend", "The model failed"),
    429: ("Overloaded", "The queue is full; try again"),
}
"""For each status, TEI's name for it and what it means."""


class RefusalError(Exception):
    """A request gets an error status. The message goes to its sender alone."""

    def __init__(self, status: int, message: str, kind: str | None = None) -> None:
        super().__init__(message)
        self.status, self.kind = status, kind or REFUSALS[status][0]


@dataclass(frozen=True, slots=True)
class Limits:
    """The bounds of a server. Each has an option of ``qm-serve`` by the same name."""

    max_body: int = 2_000_000
    """Bytes in a request, and characters in all the pairs that it makes."""
    max_pairs: int = 1000
    """Pairs in a request."""
    max_requests: int = 512
    """Requests being read, waiting or running."""
    max_queue: int = 8192
    """Their pairs."""
    max_batch: int = 128
    """Pairs that go to the model together."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) < 1:
                raise InputError(f"{field.name} must be 1 or more, not {value}")

    @property
    def bytes_at_once(self) -> int:
        """The most that the bodies of all accepted requests may hold."""
        return 32 * self.max_body

    @property
    def filters_at_once(self) -> int:
        """The requests that may wait for a filter's index. That is slow, so others keep a share."""
        return max(self.max_requests // 2, 1)
