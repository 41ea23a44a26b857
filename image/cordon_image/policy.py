"""The little that the image tool reads of the policy."""

import os
import tomllib
from pathlib import Path
from typing import Any

from .host import ImageError


def directory() -> Path:
    return Path(os.environ.get("CORDON_POLICY_DIR", "/etc/cordon"))


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ImageError(f"{path}: {error}; `cordon policy check` helps to mend it") from error


def images_named() -> dict[str, Path]:
    """Each value of `image` in the policy, with a file that holds it."""
    named = {}
    for path in sorted(directory().glob("tenants.d/[!.]*.toml")):
        if image := _read(path).get("image"):
            named[str(image)] = path
    defaults = directory() / "defaults.toml"
    named[str(_read(defaults).get("image", "default"))] = defaults
    return named


def clamd_socket() -> str:
    return str(_read(directory() / "defaults.toml").get("host", {}).get("clamd", ""))


def secrets() -> dict[str, bytes]:
    paths = filter(Path.is_file, directory().glob("secrets/*"))
    return {path.name: path.read_bytes().strip() for path in paths}
