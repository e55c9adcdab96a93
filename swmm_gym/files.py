"""Reading users' files."""

import errno
from pathlib import Path

import chardet

from swmm_gym.errors import ConfigError

MAX_MEGABYTES = 500
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030")


def read_bytes(path: Path, max_megabytes: int = MAX_MEGABYTES) -> bytes:
    """Return a file's content, refusing folders, devices and oversized files unread."""
    if not path.is_file():
        raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
    if path.stat().st_size > max_megabytes * 10**6:
        raise ConfigError(f"{path} is larger than the limit of {max_megabytes} MB")
    return path.read_bytes()


def decode(data: bytes) -> str:
    """Return the text of a file saved in any of `ENCODINGS`."""
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
    return data.decode(found["encoding"] or "utf-8", errors="replace")
