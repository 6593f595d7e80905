import csv
from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field

from app.core.table import ColumnType, Value
from app.core.values import ColumnFormat
from app.importing import ColumnInfo, FileWarning, ReadOptions, Skipped
from app.schemas.common import Input, Name, Number, Text, example
from app.schemas.jobs import JobState

_TypeOption = Annotated[str, Field(pattern=f"^.{{1,500}}:({'|'.join(get_args(ColumnType))})$")]


class FileOptions(Input):
    """For what a file cannot show about itself."""

    delimiter: str | None = Field(None, max_length=9, description="One character, or `tab`.")
    header_row: int | None = Field(None, ge=1, le=1000, description="The header's line, from 1.")
    sheet: Text | None = Field(None, description="A workbook's sheet.")
    decimal: Literal[".", ",", "point", "comma"] | None = Field(None, description="The decimal mark.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is the first of February.")
    type: list[_TypeOption] = Field([], max_length=2000, description="`COLUMN:TYPE`; may be repeated.")
    missing: list[Text] = Field([], max_length=100, description="A word for a blank; may be repeated.")
    encoding: str | None = Field(
        None, max_length=40, description="A text file's character set, such as `gbk`."
    )
    column_names: str | None = Field(
        None, max_length=100_000, description="For a file with no header: the names, with commas between."
    )

    def for_reader(self) -> ReadOptions:
        types = dict(option.rsplit(":", 1) for option in self.type)
        plain = self.model_dump(
            include={"delimiter", "header_row", "sheet", "decimal", "day_first", "encoding"}
        )
        names = next(csv.reader([" ".join((self.column_names or "").split())], skipinitialspace=True), [])
        return ReadOptions(**plain, types=types, missing=tuple(self.missing), column_names=tuple(names))  # type: ignore[arg-type]


class ImportOptions(FileOptions):
    id_column: Text | None = Field(None, description="Without it, a record's id is its number, from 1.")


class DatasetColumn(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int
    min: float | None = None
    max: float | None = None
    unit: str | None = None
    format: ColumnFormat

    @classmethod
    def of(cls, info: ColumnInfo) -> "DatasetColumn":
        return cls(**vars(info), type=info.format.type, unit=info.format.unit)


class Dataset(JobState):
    name: str
    rows: int
    id_column: str | None
    columns: list[DatasetColumn]
    skipped: list[Skipped] = Field(description="What the latest file held besides records.")
    warnings: list[FileWarning]
    created_at: datetime
    created_by: str


class Record(BaseModel):
    id: str
    values: dict[str, Value]


class CollectRequest(Input):
    model_config = example(name="loans-with-outcomes", include_original=True)

    name: Name = Field(description="The new dataset's name.")
    include_original: bool = Field(False, strict=True, description="Add the version's training records.")
    version: Number | None = Field(
        None, description="Whose columns and labels to use. Default: the champion."
    )
