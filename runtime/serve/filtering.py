"""Finding the index of a request's filter, without holding up other requests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import msgspec

from qmkit.errors import InputError
from qmkit.serve.limits import WHERE_BYTES, Limits, RefusalError

if TYPE_CHECKING:
    from qmkit.search.filters import Where
    from qmkit.search.index import Index


class SubIndexes:
    """Builds the indexes of filters one at a time, on a thread that scores no batch."""

    def __init__(self, limits: Limits) -> None:
        self._thread = ThreadPoolExecutor(1, "qmkit-filter")
        self._waiting, self._most_waiting = 0, limits.filters_at_once

    async def get(self, whole: Index, where: Where) -> Index | None:
        """Return what ``whole.filtered`` does. Cancelling it drops a build that has not begun."""
        if len(msgspec.json.encode(where)) > WHERE_BYTES:
            raise RefusalError(422, f"where is over {WHERE_BYTES:,} bytes of JSON; shorten it")
        try:
            if index := whole.already_filtered(where):  # It must not wait behind a build.
                return index
        except InputError as error:
            raise RefusalError(422, str(error)) from None
        if self._waiting >= self._most_waiting:
            raise RefusalError(
                429, f"{self._waiting:,} requests wait for new filters (half of --max-requests)"
            )
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(whole.filtered, where))
        finally:
            self._waiting -= 1
