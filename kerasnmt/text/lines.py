"""Reads text files line by line. Only a line feed ends a line."""

import gzip
import itertools
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

FilePath = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 100_000
STANDARD_INPUT = "-"


def read_lines(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a plain or `.gz` file, or of standard input for "-", without their ends."""
    name = "standard input" if path == STANDARD_INPUT else path
    advice = "save it as UTF-8, or name its encoding with --encoding"
    try:
        with _open(path, encoding) as file:
            for number in itertools.count(1):
                # Room for a byte-order mark and a CRLF, and one character more to notice excess.
                raw = file.readline(MAX_LINE_CHARACTERS + 4).removeprefix("\ufeff")
                if not raw:
                    return
                line = raw.removesuffix("\n").removesuffix("\r")
                if "\0" in line:
                    raise ValueError(f"{name} holds NUL bytes, as UTF-16 does; {advice}")
                if number == 1 and "\r" in line and not raw.endswith("\n"):
                    raise ValueError(
                        f"{name} ends its lines with a lone CR; save it with LF or CRLF"
                    )
                if len(line) > MAX_LINE_CHARACTERS:
                    raise ValueError(
                        f"line {number} of {name} is over the limit of "
                        f"{MAX_LINE_CHARACTERS} characters"
                    )
                yield line
    except UnicodeError as error:
        raise ValueError(f"{name} is not valid {encoding} text; {advice}") from error
    except LookupError as error:
        raise ValueError(f"{encoding!r} is not a known text encoding") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is not a complete gzip file: {error}") from error


def _open(path: FilePath, encoding: str) -> TextIO:
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), encoding=encoding, newline="\n", closefd=False)
    if Path(path).suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="\n")
    return Path(path).open(encoding=encoding, newline="\n")


def count_lines(path: FilePath, encoding: str = "utf-8") -> int:
    return sum(1 for _ in read_lines(path, encoding))


def read_pairs(
    source: FilePath, target: FilePath, encoding: str = "utf-8"
) -> Iterator[tuple[str, str]]:
    """The lines of two files side by side. Unequal files are refused before the first pair."""
    for path in (source, target):
        if path == STANDARD_INPUT or Path(path).is_fifo():
            raise ValueError(f"{path} is a pipe; parallel text is read twice, so give a file")
    sources, targets = count_lines(source, encoding), count_lines(target, encoding)
    if sources != targets:
        raise ValueError(f"{source} has {sources} lines, but {target} has {targets}")
    return zip(read_lines(source, encoding), read_lines(target, encoding), strict=True)
