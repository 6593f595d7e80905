"""Calls that arrive together are handled as one batch, which costs each of them far less."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Sequence
from typing import Any, Generic, TypeVar

Group = TypeVar("Group", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Group, Item, Result]):
    """A batch starts on the event loop's next turn, so a lone call waits for no timer."""

    def __init__(
        self, handle: Callable[[Group, list[Item]], Coroutine[Any, Any, Sequence[Result]]], max_size: int
    ) -> None:
        self._handle = handle
        self._max_size = max_size
        self._open: dict[Group, tuple[list[Item], asyncio.Task[Sequence[Result]]]] = {}

    async def submit(self, group: Group, item: Item) -> Result:
        """Only the items of one group share a batch. They also share its failure."""
        batch = self._open.get(group)
        if batch is None or len(batch[0]) == self._max_size:
            items: list[Item] = []
            batch = self._open[group] = items, asyncio.create_task(self._run(group, items))
        items, results = batch
        place = len(items)
        items.append(item)
        return (await results)[place]

    async def _run(self, group: Group, items: list[Item]) -> Sequence[Result]:
        self._open.pop(group, None)
        return await self._handle(group, items)
