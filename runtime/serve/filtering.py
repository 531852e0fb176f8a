"""Finding the index of a request's filter, without holding up other requests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary, ref

import msgspec

from qmkit.errors import InputError
from qmkit.serve.limits import WHERE_BYTES, Limits, RefusalError

if TYPE_CHECKING:
    from qmkit.search.filters import Conditions, Where
    from qmkit.search.index import Index


class SubIndexes:
    """Builds the indexes of filters one at a time, on a thread that scores no batch."""

    def __init__(self, limits: Limits) -> None:
        self._thread = ThreadPoolExecutor(1, "qmkit-filter")
        self._waiting, self._most_waiting = 0, limits.filters_at_once
        # A filter that is already built must not wait behind one that is not. The references are
        # weak, so the whole index alone decides how many are kept, and a reload frees them all.
        self._built: WeakValueDictionary[tuple[ref[Index], Conditions], Index]
        self._built = WeakValueDictionary()

    async def get(self, whole: Index, where: Where) -> Index | None:
        """Return what ``whole.filtered`` does. Cancelling it drops a build that has not begun."""
        from qmkit.search.filters import Filters  # A server with no FAQ need not load this.

        if len(msgspec.json.encode(where)) > WHERE_BYTES:
            raise RefusalError(422, f"where is over {WHERE_BYTES:,} bytes of JSON; shorten it")
        try:
            key = ref(whole), Filters(whole.faq).conditions(where)
        except InputError as error:
            raise RefusalError(422, str(error)) from None
        if index := self._built.get(key):
            return index
        if self._waiting >= self._most_waiting:
            raise RefusalError(
                429, f"{self._waiting:,} requests wait for new filters (half of --max-requests)"
            )
        self._waiting += 1
        try:
            index = await asyncio.wrap_future(self._thread.submit(whole.filtered, where))
        finally:
            self._waiting -= 1
        if index:
            self._built[key] = index
        return index
