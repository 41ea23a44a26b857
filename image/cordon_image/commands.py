"""What each subcommand does. Each returns the manifest of the image that it concerns."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import archive, bootstrap, microvm, policy, processor
from .finish import finish
from .host import ImageError, report
from .lineage import Plan
from .manifest import Manifest, describe
from .recipe import Recipe, for_manifest
from .scan import report_privileges, scan
from .smoke import smoke_test
from .store import Store

Summary = dict[str, Any]


def summarize(store: Store, manifest: Manifest) -> Summary:
    entries = store.entries_for(manifest["digest"])
    return manifest | {
        "promoted": bool(entries),
        "promoted_as": [entry for entry in entries if entry != manifest["digest"]],
        "packed": microvm.is_packed(store.root_of(manifest["digest"])),
    }


def _admit(store: Store, recipe: Recipe, make_root: Callable[[Path], list[Recipe]],
           rules: Path) -> Manifest:
    """The way in for a new tree. make_root returns the recipes that the tree is made of."""
    with store.workspace() as workspace:
        root = workspace / "root"
        report(f"[1/5] making the root file system of '{recipe.name}'")
        made_of = make_root(root)
        report("[2/5] preparing it for sandboxes")
        report_privileges(root)
        finish(root, recipe)
        report("[3/5] scanning for secrets and malware")
        scan(root, rules)
        report("[4/5] running the smoke tests")
        smoke_test(root, recipe, made_of)
        report("[5/5] computing the digest")
        manifest = describe(root, recipe)
        store.add(root, manifest, [for_manifest(each) for each in made_of])
    return manifest


def build(store: Store, plan: Plan, rules: Path) -> Manifest:
    def make_root(root: Path) -> list[Recipe]:
        return plan.inherited + bootstrap.from_recipes(plan.recipes, plan.parent, root)
    return _admit(store, plan.recipes[-1], make_root, rules)


def import_tarball(store: Store, tarball: Path, recipe: Recipe, rules: Path) -> Manifest:
    def make_root(root: Path) -> list[Recipe]:
        bootstrap.from_tarball(tarball, root)
        processor.require_ours(root)
        return []
    return _admit(store, recipe, make_root, rules)


def import_exported(store: Store, source: Path, digest: str | None, rules: Path) -> Manifest:
    with store.workspace() as workspace:
        root = workspace / "root"
        report("[1/3] unpacking the image, and verifying its digest")
        arrival = archive.read(source, digest, root)
        processor.require_ours(root)
        if known := store.search(arrival.digest):
            report("this host has the image already")
            return known
        report("[2/3] scanning for secrets and malware")
        scan(root, rules)
        report("[3/3] running the smoke tests")
        smoke_test(root, arrival.recipe, [])
        manifest = describe(root, arrival.recipe) | {"created_at": arrival.created_at}
        store.add(root, manifest, [])
    return manifest


def export(store: Store, reference: str, target: Path) -> Manifest:
    manifest = store.in_use_as(reference) or store.find(reference)
    archive.write(store.root_of(manifest["digest"]).parent, target)
    return manifest


def pack(store: Store, reference: str, kernel_package: Path | None) -> Manifest:
    manifest = store.find(reference)
    root = store.root_of(manifest["digest"])
    with store.workspace() as workspace:
        packed = microvm.pack(root, kernel_package, workspace)
        with store.changing():
            microvm.install(packed, root)
    return manifest


def _would_stop_microvms(store: Store, digest: str, name: str) -> bool:
    """Whether the image that has the name now is packed, and the one with this digest is not."""
    return (microvm.is_possible() and microvm.is_packed(store.promoted_root(name))
            and not microvm.is_packed(store.root_of(digest)))


def promote(store: Store, reference: str, name: str | None) -> Manifest:
    successor = store.find(reference)
    processor.require_ours(store.root_of(successor["digest"]))
    if _would_stop_microvms(store, successor["digest"], name or successor["name"]):
        pack(store, successor["digest"], None)
    with store.changing():
        manifest = store.find(successor["digest"])
        store.promote(manifest["digest"], name or manifest["name"])
    return manifest


def roll_back(store: Store, name: str) -> Manifest:
    with store.changing():
        digest = store.previous(name)
        manifest = store.find(digest)
        processor.require_ours(store.root_of(digest))
        # Packing needs a mirror, which a rollback must not depend on.
        if _would_stop_microvms(store, digest, name):
            report(f"warning: jobs in microVMs fail until: cordon image pack {digest[:12]}")
        store.promote(digest, name)
    return manifest


def _process_in(root: Path) -> str | None:
    places = [place.stat() for place in (root, microvm.directory(root)) if place.exists()]
    for link in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it ended meanwhile
            if any(os.path.samestat((link / "root").stat(), place) for place in places):
                return link.name
    return None


def remove(store: Store, reference: str) -> Manifest:
    with store.workspace() as workspace, store.changing():
        manifest = store.find(reference)
        digest = manifest["digest"]
        named = policy.images_named()
        for entry in store.entries_for(digest):
            if entry in named:
                raise ImageError(f"the image is in use: {named[entry]} selects it as '{entry}'; "
                                 "promote another in its place, or change the policy")
        if pid := _process_in(store.root_of(digest)):
            raise ImageError(f"the image is in use by a sandbox (process {pid}): try again once "
                             "its jobs have ended and its idle templates have retired")
        store.withdraw(digest, into=workspace)
    return manifest
