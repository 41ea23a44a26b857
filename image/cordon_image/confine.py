"""Runs a program of an image that is not trusted yet: as nobody, read-only, with no network."""

import subprocess
from pathlib import Path

from .host import ImageError
from .recipe import Recipe

DEVICES = ["null", "zero", "full", "random", "urandom", "tty"]
NOBODY = 65534
_TIMEOUT_SECONDS = 1200

# Only the host's programs run before the last line, which gives up root.
_ENTER = f"""
root=$1; shift
mount --bind -o ro,nosuid,nodev "$root" "$root"
mount -t proc proc "$root/proc"
for place in tmp dev/shm work/output; do
    mount -t tmpfs -o size=256m,nosuid,nodev tmpfs "$root/$place"
done
for device in {" ".join(DEVICES)}; do mount --bind "/dev/$device" "$root/dev/$device"; done
exec setpriv --no-new-privs --clear-groups \
    unshare --root "$root" --wd /work/output --setgid {NOBODY} --setuid {NOBODY} "$@"
"""


def run_inside(root: Path, recipe: Recipe, what: str, command: list[str], stdin: str = "") -> str:
    """Returns the program's output. `what` names the step if it fails."""
    environment = {
        "PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8",
        **recipe.environment,
    }
    try:
        result = subprocess.run(
            ["unshare", "--mount", "--pid", "--net", "--ipc", "--uts", "--fork", "--kill-child",
             "sh", "-ec", _ENTER, "sh", root,
             "/usr/bin/env", "-i", *(f"{k}={v}" for k, v in environment.items()), *command],
            input=stdin, capture_output=True, encoding="utf-8", errors="replace",
            timeout=_TIMEOUT_SECONDS, start_new_session=True,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        )
    except subprocess.TimeoutExpired as error:
        raise ImageError(f"{what} did not end within {_TIMEOUT_SECONDS} s") from error
    if result.returncode != 0:
        raise ImageError(f"{what} failed in the image:\n{result.stderr[-2000:].strip()}")
    return result.stdout
