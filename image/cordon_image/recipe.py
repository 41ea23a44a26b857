"""Reads and checks an image recipe."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from .host import ImageError


class Language(TypedDict):
    script: str
    command: list[str]


def _basic_languages() -> dict[str, Language]:
    return {
        "python": {"script": "main.py", "command": ["python3"]},
        "bash": {"script": "main.sh", "command": ["bash"]},
    }


@dataclass(frozen=True)
class Recipe:
    name: str
    suite: str = "trixie"
    mirrors: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    setup: str = ""
    featured: list[str] = field(default_factory=list)
    preload: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    languages: dict[str, Language] = field(default_factory=_basic_languages)
    smoke: dict[str, str] = field(default_factory=dict)

    def runtime(self) -> dict[str, Any]:
        """What a sandbox needs to know of its image."""
        return {
            "preload": self.preload,
            "environment": self.environment,
            "languages": self.languages,
        }


Check = Callable[[object], bool]


def _text(pattern: str) -> Check:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value, re.DOTALL))


def _list(item: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(item, value))


def _table(key: Check, item: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(
        key(name) and item(entry) for name, entry in value.items()
    )


_ANY = _text(r"[^\0]*")
_WORD = _text(r"[A-Za-z0-9][A-Za-z0-9._+-]*")
_ARGUMENT = _text(r"[^-\0][^\0]*")

# Shorter than a digest, so that the two never clash among the promoted entries.
is_name = _text(r"[a-z0-9][a-z0-9._-]{0,47}")
NAME_RULE = "up to 48 lower-case letters, digits, '.', '_' or '-'"


def _is_language(value: object) -> bool:
    return (
        isinstance(value, dict)
        and set(value) == {"script", "command"}
        and _WORD(value["script"])
        and _list(_ANY)(value["command"])
        and bool(value["command"])
    )


_KEYS: dict[str, tuple[Check, str]] = {
    "name": (is_name, NAME_RULE),
    "suite": (_WORD, 'a Debian release, such as "trixie"'),
    "mirrors": (_list(_ARGUMENT), "a list of URLs or apt source lines"),
    "packages": (_list(_text(r"[a-z0-9][A-Za-z0-9.+:~=/-]*")), "a list of Debian packages"),
    "conda": (_list(_ARGUMENT), "a list of conda-forge packages"),
    "setup": (_ANY, "a shell script"),
    "featured": (_list(_WORD), "a list of package names"),
    "preload": (_list(_text(r"[A-Za-z_][\w.]*")), "a list of Python modules"),
    "environment": (_table(_text(r"[A-Za-z_][A-Za-z0-9_]*"), _ANY), "a table of strings"),
    "languages": (
        _table(is_name, _is_language),
        'tables with script = "FILE NAME" and command = ["PROGRAM", ...]',
    ),
    "smoke": (_table(is_name, _ANY), "a table with a program for each language"),
}


def load(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ImageError(f"{path} is not TOML in UTF-8: {error}") from error

    table.setdefault("name", path.stem)
    for key, value in table.items():
        if key not in _KEYS:
            raise ImageError(f"{path}: unknown key '{key}'; the keys are {', '.join(_KEYS)}")
        is_valid, expected = _KEYS[key]
        if not is_valid(value):
            raise ImageError(f"{path}: '{key}' must be {expected}")
    table["languages"] = _basic_languages() | table.get("languages", {})
    if unknown := sorted(set(table.get("smoke", {})) - set(table["languages"])):
        raise ImageError(f"{path}: 'smoke' names '{unknown[0]}', which is not under [languages]")
    return Recipe(**table)
