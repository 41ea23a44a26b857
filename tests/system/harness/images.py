"""Further images for a stack, made in a moment from its default one."""

import json
import os
import shutil
import subprocess


def twin_of_default(stack, lean):
    """The digest of an image that is not yet promoted. A lean one has no Python libraries."""
    digest = os.urandom(32).hex()
    source, twin = stack.image_dir / "promoted/default", stack.image_dir / "store" / digest
    twin.mkdir()
    subprocess.run(["cp", "-al", (source / "root").resolve(), twin / "root"], check=True)
    if lean:
        shutil.rmtree(twin / "root/usr/lib/python3/dist-packages")
        shutil.rmtree(twin / "root/usr/share/fonts")
        runtime = twin / "root/etc/cordon-image.json"
        settings = {**json.loads(runtime.read_text()), "preload": []}
        runtime.unlink()  # it is a hard link to the default image's
        runtime.write_text(json.dumps(settings))
    manifest = json.loads((source / "manifest.json").read_text())
    manifest |= {"digest": digest, "name": "lean" if lean else "whole"}
    (twin / "manifest.json").write_text(json.dumps(manifest))
    return digest
