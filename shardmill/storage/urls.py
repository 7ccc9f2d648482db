"""Web addresses as paths.

A path must end in its file's name, by which formats and archives are known. So an address with a query repeats that
name as its fragment, which is never sent: `https://host/pets.zip?raw=true#pets.zip`.
"""

import posixpath
import re

from shardmill.errors import UsageError

SCHEMES = ("https://", "http://")

_ADDRESS = re.compile(r"(https?://[^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?", re.DOTALL)
_QUERY = re.compile(r"[^/?]*\?[^/#]*#")


def tidy(address: str) -> str:
    found = _ADDRESS.fullmatch(address)
    assert found is not None
    origin, path, query, fragment = found.groups("")
    if "@" in origin:
        raise UsageError(
            f"The address on {origin.rpartition('@')[2]} holds a login, which the dataset would record. "
            "Put the login in ~/.netrc."
        )
    path = re.sub("%2[eE]", ".", path).rstrip("/")
    if {".", ".."} & set(path.split("/")):
        path = posixpath.normpath(path).rstrip("/")
    if not query:
        return origin + path
    return f"{origin}{path or '/'}{query.replace('/', '%2F')}{fragment or '#' + posixpath.basename(path)}"


def without_query(path: str) -> str:
    """The path as it is read for names, splits and `key=value` folders."""
    return _QUERY.sub("", path, count=1) if path.startswith(SCHEMES) else path
