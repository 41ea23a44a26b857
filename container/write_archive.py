"""write_archive.py ARCHIVE ARCHITECTURE VERSION LAYER...: packs tar files as a container image.

The archive is an OCI image layout. It also has the manifest.json that Docker before 25 needs.
"""

import hashlib
import io
import json
import sys
import tarfile
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

NAME = "localhost/cordon:latest"  # which no engine would look for anywhere else
MEDIA = "application/vnd.oci.image"
SETTINGS = {
    "Entrypoint": ["/usr/libexec/cordon-container/init"],
    "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LANG=C.UTF-8"],
    "ExposedPorts": {"8750/tcp": {}},
    "Volumes": {"/data": {}},
    "StopSignal": "SIGRTMIN+3",  # on SIGTERM, systemd only executes itself again
}

Descriptor = dict[str, Any]


def path_of(blob: Descriptor) -> str:
    return "blobs/" + str(blob["digest"]).replace(":", "/")


def add_file(archive: tarfile.TarFile, name: str, content: io.BytesIO | io.BufferedReader) -> None:
    member = tarfile.TarInfo(name)
    member.size = content.seek(0, io.SEEK_END)
    content.seek(0)
    archive.addfile(member, content)


def add_blob(archive: tarfile.TarFile, kind: str,
             content: io.BytesIO | io.BufferedReader) -> Descriptor:
    blob = {"mediaType": f"{MEDIA}.{kind}",
            "digest": "sha256:" + hashlib.file_digest(content, "sha256").hexdigest(),
            "size": content.seek(0, io.SEEK_END)}
    add_file(archive, path_of(blob), content)
    return blob


def as_json(value: Any) -> io.BytesIO:
    return io.BytesIO(json.dumps(value).encode())


def write(archive: tarfile.TarFile, architecture: str, version: str, tars: list[str]) -> None:
    layers = []
    for tar in tars:
        with Path(tar).open("rb") as content:
            layers.append(add_blob(archive, "layer.v1.tar", content))
    platform = {"os": "linux", "architecture": architecture}
    config = add_blob(archive, "config.v1+json", as_json(platform | {
        "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "config": SETTINGS | {"Labels": {"org.opencontainers.image.version": version}},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
    }))
    manifest = add_blob(archive, "manifest.v1+json", as_json({
        "schemaVersion": 2, "mediaType": f"{MEDIA}.manifest.v1+json",
        "config": config, "layers": layers}))
    names = {"org.opencontainers.image.ref.name": NAME, "io.containerd.image.name": NAME}
    add_file(archive, "oci-layout", as_json({"imageLayoutVersion": "1.0.0"}))
    entry = manifest | {"platform": platform, "annotations": names}
    add_file(archive, "index.json", as_json({"schemaVersion": 2, "manifests": [entry]}))
    add_file(archive, "manifest.json", as_json([
        {"Config": path_of(config), "RepoTags": [NAME], "Layers": list(map(path_of, layers))}]))


with tarfile.open(sys.argv[1], "w") as output:
    write(output, sys.argv[2], sys.argv[3], sys.argv[4:])
