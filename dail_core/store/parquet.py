"""Parquet files with a checksum of every byte. Parquet's own leave out the footer, which names the columns."""

import pyarrow as pa
import pyarrow.parquet as pq

from dail_core.hashing import DIGEST_LENGTH, digest_bytes

_LABEL = b"dail-digest:"
_BLANK = b"0" * DIGEST_LENGTH
_ROWS_WORTH_A_DICTIONARY = 100


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=len(table) >= _ROWS_WORTH_A_DICTIONARY,
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": (_LABEL + _BLANK).decode()})
    before, _, after = sink.getvalue().to_pybytes().rpartition(_LABEL + _BLANK)
    return before + _LABEL + digest_bytes(before, after).encode() + after


def decode(content: bytes) -> pa.Table:
    """Raises ValueError on a damaged file. One from dail 0.2 or earlier has only its pages' checksums."""
    before, has_digest, rest = content.rpartition(_LABEL)
    if has_digest and digest_bytes(before, rest[DIGEST_LENGTH:]).encode() != rest[:DIGEST_LENGTH]:
        raise ValueError("its checksum is wrong")
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True, pre_buffer=False)
        return file.read(use_threads=False).replace_schema_metadata(None)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(str(error)) from None
