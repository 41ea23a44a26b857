"""Makes a raw root file system, from a recipe's packages or from a tarball."""

import shlex
from pathlib import Path

from .host import require, run
from .recipe import Recipe

# The template is Python, and libnss-unknown names a user that /etc/passwd does not list.
_ALWAYS = ["python3", "libnss-unknown"]
_DPKG_FILTERS = [
    "path-exclude=/usr/share/man/*",
    "path-exclude=/usr/share/info/*",
    "path-exclude=/usr/share/locale/*",
    "path-exclude=/usr/share/doc/*",
    "path-include=/usr/share/doc/*/copyright",
]
_CONDA_PREFIX = "/opt/conda"


def _conda_hook(packages: list[str]) -> str:
    create = [
        "micromamba", "create", "--yes", "--quiet", "--always-copy",
        "--override-channels", "--channel", "conda-forge",
        "--relocate-prefix", _CONDA_PREFIX, *packages,
    ]
    return f'{shlex.join(create)} --root-prefix "$1/tmp/mamba" --prefix "$1{_CONDA_PREFIX}"'


def from_recipe(recipe: Recipe, root: Path) -> None:
    require("mmdebstrap", "apt install mmdebstrap debian-archive-keyring")
    hooks = []
    if recipe.conda:
        require("micromamba", f"recipe '{recipe.name}' takes packages from conda-forge, so put "
                "micromamba (conda-forge's package of that name) on root's PATH")
        hooks.append(_conda_hook(recipe.conda))
    if recipe.setup:
        hooks.append(f'chroot "$1" sh -ec {shlex.quote(recipe.setup)}')
    # In a mount namespace, so that an interrupted build leaves nothing mounted in the tree.
    run([
        "unshare", "--mount", "mmdebstrap", "--mode=root", "--format=directory",
        "--variant=essential", "--include=" + ",".join(_ALWAYS + recipe.packages),
        *(f"--dpkgopt={rule}" for rule in _DPKG_FILTERS),
        *(f"--customize-hook={hook}" for hook in hooks),
        recipe.suite, root, *recipe.mirrors,
    ])


def from_tarball(tarball: Path, root: Path) -> None:
    """GNU tar keeps members inside the directory, whatever their names and links say."""
    root.mkdir()
    run(["tar", "--extract", "--no-same-owner", "--directory", root, "--file", tarball.absolute()])
