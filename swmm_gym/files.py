"""Reading and writing users' files."""

import errno
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from swmm_gym.errors import ConfigError

MAX_MEGABYTES = 500
# Strictest first. Statistical detectors misjudge a file that is all ASCII but for a few ids.
ENCODINGS = ("utf-8", "gb2312", "cp1252", "gb18030")


def read_bytes(path: Path, max_megabytes: int = MAX_MEGABYTES) -> bytes:
    """Return a file's content, refusing folders, devices and oversized files unread."""
    if not path.is_file():
        raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
    if path.stat().st_size > max_megabytes * 10**6:
        raise ConfigError(f"{path} is larger than the limit of {max_megabytes} MB")
    return path.read_bytes()


def decode(data: bytes) -> str:
    """Return a file's text, by its byte-order mark or else the first of `ENCODINGS` that fits."""
    return UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one move, so an interruption or a full disk leaves the old one whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def read_stored(path: Path, newest_format: int, keys: Iterable[str]) -> dict[str, Any]:
    """Read JSON that swmm_gym wrote, which names its format's version."""
    try:
        stored = json.loads(read_bytes(path))
        if stored["format"] > newest_format:
            raise ConfigError(f"{path} has format {stored['format']}: upgrade swmm_gym to read it")
        if all(key in stored for key in keys):
            return stored
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        pass
    raise ConfigError(f"{path} is damaged, or is another kind of file")
