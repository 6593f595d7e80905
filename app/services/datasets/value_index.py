"""The value index: each column's different values, in order, with how many records have each.

It keeps a dataset's `distinct`, `min` and `max` exact through appends and erasures without reading the
records again. In the id column, a value has its record's position in place of a count.

The values lie in pages that never change, and the dataset's row lists the pages in force. So a change writes
new pages at leisure, and takes effect at once when the list is replaced.
"""

import secrets
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, delete, insert, select, update

from app.importing import ValueCounts, value_key
from app.schemas.datasets import DatasetColumn
from app.store.tables import datasets, value_pages
from app.store.types import to_json

MAX_VALUES_PER_PAGE = 2000
# Scoring waits for each transaction on SQLite.
PAGES_PER_TRANSACTION = 16


class StaleIndexError(Exception):
    """The dataset has changed since its index was loaded."""


class PageRange(NamedTuple):
    """A page's id, its lowest and highest key, and its number of keys."""

    id: str
    first: Any
    last: Any
    size: int


class NewPage(NamedTuple):
    id: str
    content: str


class ValueIndex:
    """One dataset's index. Changes stay in memory until its new pages are inserted and it is stored."""

    def __init__(self, dataset_id: int, columns: list[list[PageRange]]) -> None:
        self.dataset_id = dataset_id
        self.replaced: list[str] = []
        self._new_pages: list[NewPage] = []
        self._columns = columns

    @classmethod
    def empty(cls, dataset_id: int, columns: int) -> "ValueIndex":
        return cls(dataset_id, [[] for _ in range(columns)])

    @classmethod
    def load(cls, connection: Connection, dataset_id: int) -> "ValueIndex":
        stored = connection.scalar(select(datasets.c.value_index).filter_by(id=dataset_id)) or []
        return cls(dataset_id, [[PageRange(*page) for page in pages] for pages in stored])

    def look_up(self, connection: Connection, column: int, keys: Sequence[Any]) -> dict[Any, int]:
        """The count or position of each of these sorted keys that the column has."""
        found: dict[Any, int] = {}
        for page, own in self._share_out(column, keys):
            if own.start < own.stop:
                held = self._read(connection, page)
                found.update((key, held[key]) for key in keys[own] if key in held)
        return found

    def add(
        self, connection: Connection, at: int, column: DatasetColumn, values: ValueCounts
    ) -> DatasetColumn:
        """Counts the values into the column at that place, or out if negative. Gives its new figures."""
        pages = [] if self._columns[at] else self._paged(values.keys, values.counts)
        for page, own in self._share_out(at, values.keys):
            if own.start == own.stop:
                pages.append(page)
                continue
            held = self._read(connection, page)
            for key, count in zip(values.keys[own], values.counts[own], strict=True):
                held[key] = held.get(key, 0) + count
            keys = sorted(key for key, count in held.items() if count > 0)
            pages += self._paged(keys, list(map(held.__getitem__, keys)))
            self.replaced.append(page.id)
        self._columns[at] = pages
        low, high = (pages[0].first, pages[-1].last) if pages and column.type == "number" else (None, None)
        figures = {"missing": column.missing + values.missing, "distinct": sum(page.size for page in pages)}
        return column.model_copy(update={**figures, "min": low, "max": high})

    def take_new_pages(self) -> list[NewPage]:
        pages, self._new_pages = self._new_pages, []
        return pages

    def insert(self, connection: Connection, pages: Sequence[NewPage]) -> None:
        if pages:
            rows = [{"dataset_id": self.dataset_id, **page._asdict()} for page in pages]
            connection.execute(insert(value_pages), rows)

    def store(self, connection: Connection) -> None:
        listed = [list(map(tuple, pages)) for pages in self._columns]
        connection.execute(update(datasets).filter_by(id=self.dataset_id).values(value_index=listed))

    def page_ids(self) -> set[str]:
        return {page.id for pages in self._columns for page in pages}

    def _share_out(self, column: int, keys: Sequence[Any]) -> Iterator[tuple[PageRange, slice]]:
        """Each page, with the part of these sorted keys that belongs in it."""
        pages = self._columns[column]
        ends = [0, *(bisect_left(keys, page.first) for page in pages[1:]), len(keys)]
        return zip(pages, map(slice, ends, ends[1:]), strict=False)

    def _read(self, connection: Connection, page: PageRange) -> dict[Any, int]:
        wanted = select(value_pages.c.content).filter_by(dataset_id=self.dataset_id, id=page.id)
        if (content := connection.scalar(wanted)) is None:
            raise StaleIndexError
        return dict(zip(*orjson.loads(content), strict=True))

    def _paged(self, keys: list[Any], counts: list[int]) -> list[PageRange]:
        """Makes the fewest pages that hold them, all of about one size."""
        number, pages = -(-len(keys) // MAX_VALUES_PER_PAGE), []
        for start, stop in pairwise([0, *(len(keys) * (at + 1) // number for at in range(number))]):
            page = NewPage(secrets.token_hex(8), to_json([keys[start:stop], counts[start:stop]]))
            self._new_pages.append(page)
            pages.append(PageRange(page.id, keys[start], keys[stop - 1], stop - start))
        return pages


def with_positions(ids: ValueCounts, positions: Mapping[str, int]) -> ValueCounts:
    """An id column's values, each with its record's position in place of its count."""
    try:
        return ids._replace(counts=list(map(positions.__getitem__, ids.keys)))
    except KeyError:  # a long id, which is not its own key
        return with_positions(ids, {value_key("text", each): at for each, at in positions.items()})


def unlisted_pages(connection: Connection, dataset_id: int) -> list[str]:
    """The pages that have been replaced, or that an unfinished job has written."""
    # In this order, so that a page which comes into force meanwhile is not among them.
    stored = set(connection.scalars(select(value_pages.c.id).filter_by(dataset_id=dataset_id)))
    return sorted(stored - ValueIndex.load(connection, dataset_id).page_ids())


def delete_pages(connection: Connection, dataset_id: int, page_ids: Sequence[str]) -> None:
    connection.execute(
        delete(value_pages).filter_by(dataset_id=dataset_id).where(value_pages.c.id.in_(page_ids))
    )
