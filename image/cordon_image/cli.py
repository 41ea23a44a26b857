"""The command line of `cordon image`."""

import argparse
import json
import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

from . import archive, commands, lineage, recipe
from .host import ImageError, report
from .lineage import Plan
from .manifest import Manifest
from .store import Store

# From PREFIX/libexec/cordon/cordon_image/cli.py.
_SHARE = (Path(__file__).parent / "../../../share/cordon").resolve()

_EXAMPLES = """examples:
  cordon image build --promote          build the default image and let jobs use it
  cordon image build analyst --promote-as default
  cordon image build ./team.toml        build from your own recipe
  cordon image manifest team >team.json
  cordon image build ./team.json        build it again, with the same versions
  cordon image import rootfs.tar.gz --name team
  cordon image export default -o default.tar
  cordon image import default.tar --promote-as default      on another host
  cordon image promote 3f2a9c --as default
  cordon image rollback default
"""


def _name(text: str) -> str:
    if not recipe.is_name(text):
        raise argparse.ArgumentTypeError(f"a name has {recipe.NAME_RULE}")
    return text


def _digest(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", digest := text.strip().lower()):
        raise argparse.ArgumentTypeError("give all 64 digits, as `cordon image export` prints them")
    return digest


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cordon image", description="Manage the root file systems that jobs run in.",
        epilog=_EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print JSON")
    subcommands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = subcommands.add_parser(name, help=summary, description=summary)
        added.add_argument("--json", action="store_true", default=argparse.SUPPRESS,
                           help="print JSON")
        return added

    build = command("build", "build, scan and test an image from a recipe")
    build.add_argument("recipe", nargs="?", default="default",
                       help=f"a file, the name of one in {_SHARE}/recipes (default: default), or "
                       "a manifest (*.json) to rebuild")
    build.add_argument("--mirror", action="append", default=[], metavar="URL",
                       help="use this Debian mirror in place of the recipe's; may be repeated")
    imported = command("import", "scan and test an exported image, or a root file system tarball")
    imported.add_argument("tarball", type=Path, metavar="FILE",
                          help="- reads an exported image from a pipe")
    described = imported.add_mutually_exclusive_group()
    described.add_argument("--digest", type=_digest, help="what an exported image must have")
    described.add_argument("--name", type=_name,
                           help="a root file system's name; it offers Python and bash")
    described.add_argument("--recipe", help="take name, languages and preloads from this recipe")
    for admitting in (build, imported):
        admitting.add_argument("--promote", action="store_true", help="promote it if it passes")
        admitting.add_argument("--promote-as", type=_name, metavar="NAME",
                               help="the same, under another name")
        admitting.add_argument("--rules", type=Path, default=_SHARE / "rules", metavar="DIR",
                               help="the YARA rules to scan with (default: %(default)s)")

    command("ls", "list the images")
    image_help = "a digest, six or more digits of one, or a name for its newest image"
    manifest = command("manifest", "print all that is needed to build an image again")
    manifest.add_argument("image", help=image_help)
    export = command("export", "write an image to a file, for another host to import")
    export.add_argument("image", help="the same as for promote, but a name that is promoted means "
                        "the image in use")
    export.add_argument("-o", "--output", type=Path, required=True, metavar="FILE",
                        help="- for a pipe")
    promote = command("promote", "let new jobs use an image")
    promote.add_argument("image", help=image_help)
    promote.add_argument("--as", dest="name", type=_name, help="promote it under another name")
    pack = command("pack", "make an image fit for microVMs, or renew its guests' kernel")
    pack.add_argument("image", help=image_help)
    pack.add_argument("--kernel", type=Path, metavar="DEB",
                      help="a Debian kernel package (default: download the current cloud kernel)")
    command("rollback", "undo the last promotion of a name").add_argument("name", type=_name)
    command("rm", "delete an image that nothing uses").add_argument("image", help=image_help)
    return parser


def _shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHARE.glob("recipes/*.toml"))}


def _recipe_file(reference: str) -> Path:
    path = _shipped().get(reference, Path(reference))
    if not path.is_file():
        raise ImageError(f"no recipe '{reference}': give a file, or one of {list(_shipped())}")
    return path


def _parent(store: Store, reference: str, rules: Path) -> Manifest:
    if found := store.in_use_as(reference) or store.search(reference):
        return found
    if reference not in _shipped():
        raise ImageError(f"'extends' names '{reference}', which is neither in `cordon image ls` "
                         f"nor one of {list(_shipped())}: build it first")
    report(f"'{reference}' is not built yet, so that comes first")
    return commands.build(store, Plan([recipe.load(_shipped()[reference])]), rules)


def _plan(store: Store, options: argparse.Namespace) -> Plan:
    path = _recipe_file(options.recipe)
    if path.suffix == ".json":
        return lineage.rebuilding(store, path, options.mirror)
    chosen = recipe.load(path)
    chosen = replace(chosen, mirrors=options.mirror or chosen.mirrors)
    if chosen.extends:
        return lineage.extending(store, _parent(store, chosen.extends, options.rules), chosen)
    return Plan([chosen])


def _import(store: Store, options: argparse.Namespace) -> Manifest:
    if options.name is None and options.recipe is None:
        return commands.import_exported(store, options.tarball, options.digest, options.rules)
    chosen = (recipe.Recipe(options.name) if options.recipe is None
              else recipe.load(_recipe_file(options.recipe)))
    if chosen.extends:
        raise ImageError("a tarball extends nothing: remove 'extends' from its recipe")
    return commands.import_tarball(store, options.tarball, chosen, options.rules)


def _admit(store: Store, options: argparse.Namespace) -> Manifest:
    if options.command == "build":
        manifest = commands.build(store, _plan(store, options), options.rules)
    else:
        manifest = _import(store, options)
    if options.promote or options.promote_as:
        return commands.promote(store, manifest["digest"], options.promote_as)
    if not store.entries_for(manifest["digest"]):
        report(f"no job uses it until: cordon image promote {manifest['digest'][:12]}")
    return manifest


def _change(store: Store, options: argparse.Namespace) -> Manifest:
    if os.geteuid() != 0:
        raise ImageError(f"only root can {options.command} images: use sudo")
    match options.command:
        case "promote":
            return commands.promote(store, options.image, options.name)
        case "export":
            return commands.export(store, options.image, options.output)
        case "pack":
            return commands.pack(store, options.image, options.kernel)
        case "rollback":
            return commands.roll_back(store, options.name)
        case "rm":
            return commands.remove(store, options.image)
    return _admit(store, options)


def _print_table(images: list[commands.Summary]) -> None:
    rows = [["DIGEST", "NAME", "CREATED", "SIZE", "LANGUAGES", "PROMOTED"]]
    for image in images:
        promoted = ",".join(image["promoted_as"]) or ("by digest" if image["promoted"] else "no")
        rows.append([image["digest"][:12], image["name"], image["created_at"],
                     f"{image['size'] >> 20} MiB", ",".join(image["languages"]), promoted])
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def _run(options: argparse.Namespace) -> None:
    store = Store(Path(os.environ.get("CORDON_IMAGE_DIR", "/var/lib/cordon-images")))
    if options.command == "manifest":
        if os.geteuid() != 0:
            raise ImageError("only root can read an image's recipes: use sudo")
        print(json.dumps(store.whole_manifest(store.find(options.image)), indent=2))
        return
    if options.command != "ls":
        image = commands.summarize(store, _change(store, options))
        is_piped = options.command == "export" and options.output == archive.PIPE
        print(json.dumps(image) if options.json else image["digest"],
              file=sys.stderr if is_piped else sys.stdout)
        return
    images = [commands.summarize(store, manifest) for manifest in store.manifests()]
    if options.json:
        print(json.dumps({"images": images}))
    else:
        _print_table(images)


def main() -> int:
    options = _parser().parse_args()
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        _run(options)
    except (ImageError, OSError) as error:
        report(str(error))
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 128 + signal.SIGINT
    return 0
