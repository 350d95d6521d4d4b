"""Tell a file's format and compression from its first bytes, and name those that are not read."""

import re
import zlib
from contextlib import suppress

from mr_elm import fs
from mr_elm.errors import DataError
from mr_elm.tables.read import compression
from mr_elm.tables.read.json_lines import as_object

COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "framed LZ4": rb"\x04\x22\x4d\x18",
    "deflate": rb"x[\x9c\xda]",
}
SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".deflate", ".snappy", ".lz4")
FOREIGN = {
    "a zip archive or a spreadsheet": rb"PK\x03\x04",
    "a spreadsheet": rb"\xd0\xcf\x11\xe0",
    "an Avro file": rb"Obj\x01",
    "a Hadoop SequenceFile": rb"SEQ[\x02-\x06]",
    "a Hive RCFile": rb"RCF\x01",
    "an LZO archive": rb"\x89LZO",
    "a Snappy stream that Hadoop did not write": rb"\xff\x06\0\0sNaPpY|\x82SNAPPY",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar(\0|  \0)",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff",
    "an encrypted Parquet file": rb"PARE.{2}\0\0",
    "a Parquet or ORC file inside an archive": rb"PAR1\x15|ORC(\n\x06\n\0|..\0)",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0\0\0",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an R data file": rb"RD[AX]\d\n|X\n\0\0\0",
    "a Stata file": rb"<stata_dta>",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
}
FOREIGN_TEXT = {
    "XML or HTML": r"\s*<(\?xml|(?i:!doctype|html|table)|\w+>\s*<)",
    "one JSON document rather than one object a line": r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{])',
    "Weka's ARFF": r"(\s*+%.*\n)*+\s*(?i:@relation)\s",
    "Vowpal Wabbit's format": r"([-+.\d]+( [^|\n]*)? ?\|\w* [^|\n]*\w:[-+.\d].*\n){2}",
    "a Matrix Market file": r"%%MatrixMarket",
    "an SQL dump": r"(\s*+(--|/\*).*\n)*+\s*(SET \w+ = |(CREATE|DROP) TABLE |INSERT INTO |PRAGMA )",
    "a table drawn for the eye": r"(.*\n)?[+|][-:+| ]*---[-:+| ]*\r?\n",
    "a Git LFS pointer in the place of the data": r"version https://git-lfs",
}
# One search clears an ordinary file, of which there may be thousands.
_ANY_COMPRESSION = re.compile(b"|".join(COMPRESSIONS.values()))
_ANY_FOREIGN = re.compile(b"|".join(FOREIGN.values()), re.DOTALL)


def columnar_format(entry: fs.Entry, start: bytes) -> str:
    """It is "parquet", "orc", or "" for any other file."""
    name = entry.uri.lower()
    if start.startswith(b"PAR1\x15") or name.endswith(".parquet"):
        return "parquet"
    if start.startswith(b"ORC") and (name.endswith(".orc") or re.search(rb"[\0\x08]", start)):
        return "orc"  # and not a header such as ORCID
    return ""


def compression_of(entry: fs.Entry, start: bytes) -> str:
    if _ANY_COMPRESSION.match(start):
        return next(name for name, magic in COMPRESSIONS.items() if re.match(magic, start))
    if start.startswith((b"x\x01", b"x^")) and _inflates(start):  # text can start so too
        return "deflate"
    if start.startswith((b"\0", b"\x01", b"\x02", b"\x03")) and b"\0" in start[:8]:
        for name in compression.HADOOP_CODECS:  # they have no mark, so each is tried
            with suppress(*compression.DAMAGE), fs.open_file(entry.uri) as file:
                compression.unpacked(file, name).read(1)
                return name
    name = entry.uri.lower()
    if name.endswith((".lzo_deflate", ".lzo")):
        raise _foreign(entry.uri, "an LZO archive")
    # An empty file is what Hadoop writes for no rows, with any codec but these two.
    stub = entry.size < 10 if name.endswith((".gz", ".bz2")) else 0 < entry.size < 10
    if name.endswith(SUFFIXES) and (stub or start.startswith(b"\0")):
        raise DataError(
            f"{entry.uri}: the archive is truncated or damaged. Fetch or write it again."
        )
    return ""


def _inflates(start: bytes) -> bool:
    with suppress(zlib.error):
        member = zlib.decompressobj()
        return len(member.decompress(start, 2**10)) == 2**10 or member.eof
    return False


def is_json_lines(head: str) -> bool:
    text = head.lstrip("\ufeff \t\r\n")
    if not text.startswith("{"):
        return False
    objects = [as_object(line) for line in text.split("\n", 20)[:20] if line.strip()]
    if len(objects) == 1 and objects[0]:  # as pandas writes a whole table by default
        whole = all(isinstance(value, dict | list) for value in objects[0].values())
        return not (whole or isinstance(objects[0].get("data"), list))
    return objects[0] is not None or 2 * objects.count(None) < len(objects)


def refuse_foreign(uri: str, start: bytes) -> None:
    if _ANY_FOREIGN.match(start):
        kinds = (what for what, magic in FOREIGN.items() if re.match(magic, start, re.DOTALL))
        raise _foreign(uri, next(kinds))


def refuse_foreign_text(uri: str, head: str) -> None:
    start = head[: 2**13].removeprefix("\ufeff")
    for what, look in FOREIGN_TEXT.items():
        if re.match(look, start):
            raise _foreign(uri, what, " If it is delimited text after all, pass its --separator.")


def _foreign(uri: str, what: str, more: str = "") -> DataError:
    return DataError(
        f"{uri} is {what}, which is not read. Save the table as CSV, JSON Lines, Parquet or "
        f"ORC.{more}"
    )
