"""Reads and checks an image recipe."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

from .host import ImageError

# For each of the keys packages, conda and pip, the exact version of everything from that source.
Versions = dict[str, dict[str, str]]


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
    extends: str = ""
    suite: str = "trixie"
    mirrors: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    setup: str = ""
    featured: list[str] = field(default_factory=list)
    preload: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    languages: dict[str, Language] = field(default_factory=_basic_languages)
    smoke: dict[str, str] = field(default_factory=dict)
    versions: Versions = field(default_factory=dict)  # once it has been built

    def asked_for(self) -> list[str]:
        return self.packages + self.conda + self.pip

    def own_languages(self) -> dict[str, Language]:
        basic = _basic_languages()
        return {name: how for name, how in self.languages.items() if how != basic.get(name)}

    def runtime(self) -> dict[str, Any]:
        """What a sandbox needs to know of its image."""
        return {
            "preload": self.preload,
            "environment": self.environment,
            "languages": self.languages,
        }


def name_in(requirement: str) -> str:
    """The name in NAME=VERSION, NAME[EXTRA]>=VERSION and the like, in one spelling."""
    name = re.split(r"[^\w.+-]", requirement.removeprefix("conda-forge::").strip())[0]
    return re.sub(r"[_.-]+", "-", name).lower()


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
    "extends": (_text(r"[a-z0-9][a-z0-9._-]*"), "an image's name or digest"),
    "suite": (_WORD, 'a Debian release, such as "trixie"'),
    "mirrors": (_list(_ARGUMENT), "a list of URLs or apt source lines"),
    "packages": (_list(_text(r"[a-z0-9][A-Za-z0-9.+:~=/-]*")), "a list of Debian packages"),
    "conda": (_list(_ARGUMENT), "a list of conda-forge packages"),
    "pip": (_list(_ARGUMENT), 'a list of requirements, such as "NAME" or "NAME==VERSION"'),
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


def checked(table: dict[str, Any], source: Path | str) -> Recipe:
    for key, value in table.items():
        if key not in _KEYS:
            raise ImageError(f"{source}: unknown key '{key}'; the keys are {', '.join(_KEYS)}")
        is_valid, expected = _KEYS[key]
        if not is_valid(value):
            raise ImageError(f"{source}: '{key}' must be {expected}")
    return Recipe(**table | {"languages": _basic_languages() | table.get("languages", {})})


def require_known_languages(recipe: Recipe, source: Path | str) -> None:
    if unknown := sorted(set(recipe.smoke) - set(recipe.languages)):
        raise ImageError(f"{source}: 'smoke' names '{unknown[0]}', which is not under [languages]")


def load(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ImageError(f"{path} is not TOML in UTF-8: {error}") from error
    recipe = checked({"name": path.stem} | table, path)
    if not recipe.extends:
        require_known_languages(recipe, path)
    elif "suite" in table:
        raise ImageError(f"{path}: remove 'suite', which is that of the image that it extends")
    return recipe


def for_manifest(recipe: Recipe) -> dict[str, Any]:
    return {key: value for key, value in vars(recipe).items() if value}


def from_manifest(table: Any, source: str) -> Recipe:
    is_versions = _table(["packages", "conda", "pip"].__contains__, _table(_ARGUMENT, _ARGUMENT))
    if not (isinstance(table, dict) and "name" in table and is_versions(table.get("versions"))):
        raise ImageError(f"{source}: a recipe in it lacks its name or its versions")
    keys = {key: value for key, value in table.items() if key != "versions"}
    return replace(checked(keys, source), versions=table["versions"])
