"""Works out how an image is made: on what, and by which recipes."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import debian, processor, recipe
from .host import ImageError
from .manifest import Manifest
from .recipe import Recipe
from .store import Store


@dataclass(frozen=True)
class Plan:
    recipes: list[Recipe]  # to apply, in this order
    parent: Path | None = None  # the tree to start from
    inherited: list[Recipe] = field(default_factory=list)  # those that made the parent


def _recipes_in(manifest: Manifest, source: str) -> list[Recipe]:
    return [recipe.from_manifest(table, source) for table in manifest.get("recipes", [])]


def extending(store: Store, parent: Manifest, child: Recipe) -> Plan:
    root = store.root_of(parent["digest"])
    processor.require_ours(root)
    suite = debian.suite_of(root)
    if not suite:
        raise ImageError(f"'{child.extends}' is not a Debian system, so no recipe can extend it")
    inherited = _recipes_in(store.whole_manifest(parent), child.extends)
    mirrors = child.mirrors or (inherited[-1].mirrors if inherited else [])
    merged = replace(
        child, extends=parent["digest"], suite=suite, mirrors=mirrors,
        featured=list(dict.fromkeys(parent["featured"] + child.featured)),
        preload=list(dict.fromkeys(parent["preload"] + child.preload)),
        environment=parent["environment"] | child.environment,
        languages=parent["languages"] | child.own_languages())
    recipe.require_known_languages(merged, child.name)
    return Plan([merged], root, inherited)


def rebuilding(store: Store, path: Path, mirrors: list[str]) -> Plan:
    try:
        manifest = json.loads(path.read_bytes())
        digest = str(manifest["digest"])
    except (ValueError, KeyError, TypeError) as error:
        raise ImageError(f"{path} is not what `cordon image manifest` prints") from error
    if "recipes" not in manifest and (stored := store.search(digest)):
        manifest = store.whole_manifest(stored)
    recipes = [replace(found, mirrors=mirrors or found.mirrors)
               for found in _recipes_in(manifest, str(path))]
    if not recipes:
        raise ImageError(f"{path} has no recipes: save it with `cordon image manifest`, of an "
                         "image that this version of Cordon built")
    if not (base := recipes[0].extends):
        return Plan(recipes)
    if not store.search(base):
        raise ImageError(f"{path} needs the image {base}, which has no recipe and is not here")
    return Plan(recipes, store.root_of(base))
