"""One step of a session: what the runner does before and after the job's code."""

import contextlib
import gc
import importlib
import os
import sys
import time
import traceback
import warnings
import zlib
from typing import Any, NoReturn

import usercustomize
from cordon_notebook import room

from . import (index, loading, patches, pieces, reducers, references, rehearsal, saving, settings,
               sources)
from .index import SETTING, Index, Key, label

BEFORE = "/work/code/.before"
REPORT = "/work/code/.after/report"
LAYOUT = "layout"  # job-init's
MODES = "some empty folders and executable bits"
DIRECTORY = "os.getcwd()"
OF_EACH_SCRIPT = {"__name__", "__doc__", "__package__", "__loader__", "__spec__", "__builtins__",
                  "__file__", "__cached__", "__warningregistry__"}
SPARE_MEMORY = 24 << 20
RECURSION_LIMIT = 3000
REHEARSALS = 3  # the interpreter specializes code that has run a few times

image = ""
environment: dict[bytes, bytes] = vars(os.environ)["_data"]


def describe_image() -> str:
    """The names of the installed packages' records have their versions in them."""
    names = sorted(name for folder in sys.path if os.path.isdir(folder)
                   and not folder.startswith("/opt/cordon/") for name in os.listdir(folder))
    return f"{sys.version} {zlib.crc32(os.fsencode('/'.join(names))):x}"


def in_template() -> None:
    global image
    image = describe_image()
    for library in ("numpy", "pandas", "matplotlib"):
        if library in sys.modules:
            importlib.import_module(f"{__package__}.{reducers.ADAPTERS[library]}")
    references.in_template()
    settings.in_template()
    patches.in_template()
    for _ in range(REHEARSALS):
        rehearsal.rehearse({})


def write_report(*lines: tuple[str, ...]) -> None:
    text = "".join("\t".join(" ".join(field.split()) or "?" for field in line) + "\n"
                   for line in lines)
    pieces.write_file(REPORT + ".new", text.encode(errors="replace"))
    os.rename(REPORT + ".new", REPORT)


def refuse_to_run(error: BaseException) -> NoReturn:
    print(f"The session's state does not load, so no code was run. {type(error).__name__}: {error}"
          "\nThe state is unchanged. If the image has changed, go back to the old one, or use a "
          "new session.", file=sys.__stderr__, flush=True)
    write_report(("unloadable",))
    os._exit(1)


def restore_layout() -> bool:
    """Only files and their contents are stored as files. Returns whether all of it had room.

    Changing a mode copies the file to the step's outputs, of which this may take a quarter.
    """
    outputs = os.statvfs(room.OUTPUT)
    inodes = (outputs.f_ffree * 3 + room.INODES_FOR_REMOVALS) // 4
    blocks = outputs.f_bavail * 3 // 4
    is_whole = True
    for path in pieces.read_file(f"{pieces.BEFORE}/{LAYOUT}").split(b"\0")[:-1]:
        is_folder = path.endswith(b"/")
        if os.path.exists(path) == is_folder:
            continue
        outputs = os.statvfs(room.OUTPUT)
        needed = 0 if is_folder else os.path.getsize(path) // outputs.f_frsize + 1
        if outputs.f_ffree <= inodes or outputs.f_bavail - needed < blocks:
            is_whole = False
            continue
        try:
            if is_folder:
                os.makedirs(path)
            else:
                os.chmod(path, 0o755)
        except OSError:
            is_whole = False
    return is_whole


class Step:
    def __init__(self) -> None:
        """Enters the working directory, and reads the index."""
        self.number, self.room = map(int, pieces.read_file(f"{BEFORE}/step").split())
        self.lost: dict[Key, tuple[str, str]] = {}
        self.home = room.working_directory()
        os.chdir(self.home)
        os.environ["PWD"] = self.home
        self.first_environment = dict(environment)
        names = os.listdir(pieces.BEFORE)
        self.old_pieces = [name for name in names if name not in (LAYOUT, index.NAME)]
        self.has_state = index.NAME in names
        if LAYOUT in names and not restore_layout():
            self.lost[SETTING, MODES] = ("not_loaded", "layout")
        try:
            self.before = (Index.decode(pieces.read_file(f"{pieces.BEFORE}/{index.NAME}"))
                           if self.has_state else Index())
        except Exception as error:
            refuse_to_run(error)

    def restore_surroundings(self) -> None:
        for name, value in self.before.environment.items():
            if value is None:
                os.environb.pop(name, None)
            else:
                os.environb[name] = value
        if b"TZ" in self.before.environment:
            time.tzset()
        if self.before.directory:
            try:
                os.chdir(self.before.directory)
            except OSError:
                self.lost[SETTING, DIRECTORY] = ("not_loaded", "directory")

    def pass_state_on(self) -> None:
        """For another language, which is about to replace this process."""
        self.restore_surroundings()
        os.environ["PWD"] = os.getcwd()
        for name in self.old_pieces + [index.NAME] * self.has_state:
            pieces.keep_file(name)
        write_report(("saved",), *self.losses())

    def losses(self) -> list[tuple[str, ...]]:
        return [("not_kept", label(key), *why) for key, why in self.lost.items()]

    def load(self, script: str) -> None:
        """Into a new __main__."""
        sources.begin(script, self.number)
        references.begin()
        self.first_path = list(sys.path)
        for place, folder in self.before.search_path:
            sys.path.insert(place, folder)
        self.restore_surroundings()
        if sys.version_info < (3, 13):
            sys.excepthook = traceback.print_exception  # the built-in one reads only real files
        # These must see a connection being made, to know how to make it again.
        for library in ("sqlite3", "duckdb"):
            usercustomize.ADAPTERS[library] = f"{__package__}.{reducers.ADAPTERS[library]}"
            if library in sys.modules:
                importlib.import_module(usercustomize.ADAPTERS[library])
        loader = loading.Loader(self.before, self.before.image == image)
        try:
            loader.load()
        except BaseException as error:
            refuse_to_run(error)
        self.lost |= loader.lost

    def describe_surroundings(self, after: Index) -> None:
        after.image = image
        if environment != self.first_environment or self.before.environment:
            after.environment = {
                name: environment.get(name)
                for name in {*environment, *self.first_environment, *self.before.environment}
                if name in self.before.environment
                or environment.get(name) != self.first_environment.get(name)}
        try:
            after.directory = None if (place := os.getcwd()) == self.home else place
        except OSError:
            self.lost[SETTING, DIRECTORY] = ("unsupported", "directory")
        after.search_path = [(place, str(folder)) for place, folder in enumerate(sys.path)
                             if folder not in self.first_path]
        after.generators = settings.generator_states()

    def gather(self, after: Index) -> dict[Key, Any]:
        after.imports = references.survey_modules()
        after.own_modules = [name for name in references.own_modules if name != "__main__"]
        values: dict[Key, Any] = {}
        for module, owner in references.own_modules.items():
            skipped = OF_EACH_SCRIPT if module == "__main__" else {"__warningregistry__"}
            for name, value in list(vars(owner).items()):
                if name in skipped or not isinstance(name, str) or (
                        name == "__annotations__" and not value):
                    continue
                after.order.append((module, name))
                if references.is_imported(value):
                    after.aliases[module, name] = value.__name__
                else:
                    values[module, name] = value
        with contextlib.suppress(SyntaxError, ValueError):  # a script that is not text did not run
            patches.notice(sources.of_script(), vars(references.own_modules["__main__"]))
        for read in (*settings.READERS, patches.settings):
            try:
                values.update(((SETTING, name), call) for name, call in read())
            except Exception:
                self.lost[SETTING, read.__name__.removeprefix("of_")] = ("unsupported", "settings")
        return values

    def pickle_state(self, missing_name: "str | None") -> None:
        after = Index()
        self.describe_surroundings(after)
        saver = saving.Saver(self.gather(after), self.before.large, self.old_pieces)
        self.lost = {key: why for key, why in self.lost.items()
                     if key[0] == SETTING or key not in (*saver.values, *after.aliases)}
        gc.disable()
        sys.setrecursionlimit(RECURSION_LIMIT)
        warnings.simplefilter("ignore")
        with loading.quietly(), room.within_memory(SPARE_MEMORY):
            while True:
                attempt = saver.save()
                self.lost |= saver.lost
                after.entries = [tuple(entry) for entry in attempt.entries]
                after.large = saver.large_for_next_step(attempt)
                after.order = [key for key in after.order if key not in self.lost]
                bound = set(map(label, after.order))
                after.lost = {name: why for name, why in self.before.lost.items()
                              if name not in bound}
                after.lost.update((key[1], why) for key, why in self.lost.items()
                                  if key[0] == "__main__")
                self.pieces, self.index = attempt.pieces, after.encode()
                size = len(self.index) + sum(map(pieces.size_of, self.pieces.used))
                if size <= self.room:
                    break
                saver.make_room(attempt, size - self.room)
        if saver.lost:
            gc.collect()
        self.report = [("saved",), *self.losses()]
        if missing_name and (why := after.lost.get(missing_name)):
            self.report.append(("missed", missing_name, *why))

    def prepare_to_end(self, missing_name: "str | None") -> None:
        """Comes before the exit handlers, which close what the next step needs."""
        try:
            if plots := sys.modules.get("cordon_plots"):
                plots.show_what_was_left_open()
            self.pickle_state(missing_name)
            if sqlite := sys.modules.get(f"{__package__}.for_sqlite"):
                sqlite.close_all()
            if duckdb := sys.modules.get(f"{__package__}.for_duckdb"):
                duckdb.close_all()
        except BaseException as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        print(f"The session's state could not be saved: {error!r}", file=sys.__stderr__, flush=True)
        self.report = [("failed",)]

    def end(self) -> None:
        """No value may be used after this."""
        os.umask(0o022)
        if self.report[0] == ("saved",):
            try:
                pieces.write_file(f"{pieces.AFTER}/{index.NAME}", self.index)
                self.pieces.write()
            except OSError as error:
                self.fail(error)
        write_report(*self.report)
