"""Tables in Parquet files."""

from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.tables.workbook import MAX_CELLS, MAX_UNPACKED_BYTES


def parquet_rows(path: Path) -> list[dict[str, Any]]:
    """Return the rows, without the columns that hold bytes, such as embedded pictures."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            names = [field.name for field in file.schema_arrow if "binary" not in str(field.type)]
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
            kept = [chunk for chunk in chunks if chunk.path_in_schema.split(".")[0] in names]
            if (
                sum(chunk.num_values for chunk in kept) > MAX_CELLS
                or sum(chunk.total_uncompressed_size for chunk in kept) > MAX_UNPACKED_BYTES
            ):
                raise UserError(
                    f"{path} unpacks to more than the limit of {MAX_CELLS:,} values or 1 GiB. "
                    "Save it with fewer columns."
                )
            return file.read(names).to_pylist()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{path} is not a readable Parquet file ({error}).") from error
