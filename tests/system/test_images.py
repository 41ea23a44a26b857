"""The image pipeline: what it admits, what it refuses, and what promotion does to jobs."""

import io
import json
import os
import shutil
import stat
import subprocess
import tarfile
import uuid

import pytest
from harness import TOP, wait_until
from harness.processor import IS_X86

# Just enough of the default image to start Python and bash.
SMALL_ROOT = [
    "bin", "lib", "lib64", "usr/lib64", "usr/lib/ld-linux*", "usr/lib/locale/C.utf8",
    "usr/bin/env", "usr/bin/bash", "usr/bin/python3", "usr/bin/python3.??", "usr/lib/python3.??",
    "usr/lib/*/ld-linux*",
    *(f"usr/lib/*/lib{name}.so.*" for name in ("c", "m", "z", "expat", "ffi", "tinfo",
                                               "nss_unknown")),
]
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----\n"


def entry(name, content="", **attributes):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    for key, value in attributes.items():
        setattr(member, key, value)
    return member, io.BytesIO(content.encode())


@pytest.fixture(scope="module")
def small_tarball(stack, tmp_path_factory):
    root = stack.image_dir / "promoted/default/root"
    paths = [path.relative_to(root) for pattern in SMALL_ROOT for path in root.glob(pattern)]
    tarball = tmp_path_factory.mktemp("image") / "small.tar"
    subprocess.run(["tar", "-cf", tarball, "-C", f"{root}/", *paths], check=True)
    return tarball


@pytest.fixture
def name():
    return f"test-1.{uuid.uuid4().hex[:8]}"


@pytest.fixture
def image(stack):
    return lambda *arguments, **options: stack.cordon("image", *arguments, **options)


@pytest.fixture
def imported(image, small_tarball, tmp_path, name):
    """Imports the small root with more entries. Returns the finished command."""
    def run(*entries, recipe="", flags=(), **options):
        tarball = shutil.copy(small_tarball, tmp_path / "root fs.tar")
        with tarfile.open(tarball, "a") as archive:
            for member, content in entries:
                archive.addfile(member, content)
        (tmp_path / f"{name}.toml").write_text(recipe)
        return image("import", tarball, "--recipe", tmp_path / f"{name}.toml", *flags, **options)
    return run


def listed(image, name):
    return [i for i in json.loads(image("ls", "--json").stdout)["images"] if i["name"] == name]


def test_an_imported_image_keeps_no_privilege_and_nothing_of_its_host(stack, image, imported, name):
    result = imported(
        entry("usr/bin/become-root", "#!/bin/bash\n", mode=0o6777, uid=1234),
        entry("srv/disk", type=tarfile.BLKTYPE, devmajor=8),
        entry("etc/shadow", "root:hash:::::::\n"), entry("etc/machine-id", "0123\n"),
        entry("etc/group", "staff:x:50:ann\n"))
    root = stack.image_dir / "store" / result.stdout.strip() / "root"
    program = (root / "usr/bin/become-root").stat()
    assert (stat.S_IMODE(program.st_mode), program.st_uid) == (0o755, 0)
    assert not any(os.path.lexists(root / p) for p in ("srv/disk", "etc/shadow", "etc/machine-id"))
    assert "staff" not in (root / "etc/group").read_text()
    assert "/usr/bin/become-root" in result.stderr and "/srv/disk" in result.stderr
    [summary] = listed(image, name)
    assert summary["packages"]["python"].startswith("3.") and not summary["promoted"]


def test_secrets_and_malware_are_refused_by_path(stack, image, imported, name, tmp_path):
    secret = uuid.uuid4().hex
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/crm").write_text(secret + "\n")
    (tmp_path / "house.yar").write_text(f'rule house {{ strings: $a = "{name}" condition: $a }}')
    result = imported(
        entry("root/.aws/credentials", "x"), entry("srv/deploy\x1b[2J", KEY),
        entry("usr/share/app.conf", f"token={secret}"), entry("usr/bin/tool", name),
        flags=["--rules", tmp_path], env={"CORDON_POLICY_DIR": str(tmp_path)}, check=False)
    assert result.returncode == 1
    for finding in ("/root/.aws/credentials: credentials", r"/srv/deploy\x1b[2J: a private key",
                    "/usr/share/app.conf: this host's secret 'crm'",
                    "/usr/bin/tool: YARA rule house"):
        assert finding in result.stderr
    assert secret not in result.stderr
    assert not listed(image, name) and not any((stack.image_dir / "incoming").iterdir())


def test_clamd_is_asked_and_refuses_the_image_when_down(image, imported, name, open_dir):
    socket = open_dir / "clamd.sock"
    (open_dir / "defaults.toml").write_text(f'[host]\nclamd = "{socket}"\n')
    policy = {"env": {"CORDON_POLICY_DIR": str(open_dir)}, "check": False}
    assert "did not scan the image" in imported(**policy).stderr

    (open_dir / "test.ndb").write_text(f"Image.MadeUp:0:*:{name.encode().hex()}\n")
    settings = open_dir / "clamd.conf"
    settings.write_text(f"Foreground yes\nDatabaseDirectory {open_dir}\nLocalSocket {socket}\n")
    with subprocess.Popen(["/usr/sbin/clamd", "--config-file", settings]) as clamd:
        try:
            wait_until(socket.exists, "clamd to listen")
            marked = imported(entry("usr/bin/tool", name), **policy)
            assert "/usr/bin/tool: Image.MadeUp" in marked.stderr and not listed(image, name)
            assert imported(**policy).returncode == 0
        finally:
            clamd.kill()


def test_links_in_a_tarball_lead_nowhere_outside_it(imported, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "passwd").write_text("ours")
    link = entry("etc", type=tarfile.SYMTYPE, linkname=str(outside))
    assert "link out of the image" in imported(link, check=False).stderr
    assert imported(link, entry("etc/planted", "x"), check=False).returncode == 1
    assert [path.read_text() for path in outside.iterdir()] == ["ours"]


def test_smoke_tests_run_confined_and_their_failure_refuses_the_image(image, imported, name):
    probe = ("import os, socket; raise SystemExit(f'saw {os.getuid()} {socket.if_nameindex()[0]} "
             "{os.path.exists(\"/var/lib/dpkg\")} {os.statvfs(\"/\").f_flag & os.ST_RDONLY}')")
    result = imported(recipe=f"[smoke]\npython = {json.dumps(probe)}", check=False)
    assert "language 'python' failed" in result.stderr
    assert "saw 65534 (1, 'lo') False 1" in result.stderr
    assert not listed(image, name)


@pytest.mark.parametrize("text, complaint", [
    ("pakages = []", "unknown key 'pakages'"),
    ("\ufeffname = 'A B'\r\n", "'name' must be"),
    ("packages = ['--help']", "'packages' must be"),
    ("[languages.r]\nscript = '../main.R'\ncommand = ['Rscript']", "'languages' must be"),
    ("[smoke]\nr = ''", "not under [languages]"),
    ("packages = [", "is not TOML"),
    ("pip = ['--index-url=http://localhost']", "'pip' must be"),
    ("extends = 'default'\nsuite = 'sid'", "remove 'suite'"),
])
def test_a_bad_recipe_is_named_before_any_work(image, tmp_path, text, complaint):
    (tmp_path / "bad.toml").write_text(text)
    result = image("build", tmp_path / "bad.toml", check=False)
    assert result.returncode == 1 and complaint in result.stderr and "bad.toml" in result.stderr


def test_only_a_debian_image_that_exists_can_be_extended(image, imported, name, tmp_path):
    (tmp_path / "child.toml").write_text(f"extends = '{name}'")
    assert "build it first" in image("build", tmp_path / "child.toml", check=False).stderr
    imported()
    assert "not a Debian system" in image("build", tmp_path / "child.toml", check=False).stderr


@pytest.mark.parametrize("text, complaint", [
    ("[]", "is not what `cordon image manifest` prints"),
    ('{"digest": "0"}', "has no recipes"),
    ('{"digest": "0", "recipes": [{"name": "a"}]}', "lacks its name or its versions"),
    ('{"digest": "0", "recipes": [{"name": "a", "pip": ["-r"], "versions": {}}]}', "'pip' must be"),
    ('{"digest": "0", "recipes": [{"name": "a", "extends": "0123456", "versions": {}}]}',
     "needs the image 0123456"),
])
def test_a_manifest_that_cannot_be_rebuilt_says_why(image, tmp_path, text, complaint):
    (tmp_path / "saved.json").write_text(text)
    assert complaint in image("build", tmp_path / "saved.json", check=False).stderr


def test_only_root_reads_an_images_recipes(stack, image):
    assert "matplotlibrc" in json.loads(image("manifest", "default").stdout)["recipes"][0]["setup"]
    assert "only root" in image("manifest", "default", uid=61001, check=False).stderr
    assert "matplotlibrc" not in image("ls", "--json", uid=61001).stdout
    assert (stack.image_dir / "promoted/default/recipes.json").stat().st_mode & 0o077 == 0


def test_an_empty_recipe_name_is_no_recipe(image):
    for command in ["build"], ["import", "root.tar", "--recipe"]:
        assert "no recipe ''" in image(*command, "", check=False).stderr


def test_only_root_changes_images(image):
    assert "only root" in image("promote", "default", uid=61001, check=False).stderr
    assert "default" in image("ls", uid=61001).stdout


def test_promotion_rollback_pinning_and_removal(stack, image, imported, tenant, name):
    shout = '[languages.shout]\nscript = "main.txt"\ncommand = ["bash", "-c", "echo $(<$0)!"]'
    first = imported(entry("etc/edition", "first"), recipe=shout).stdout.strip()
    second = imported(entry("etc/edition", "second")).stdout.strip()
    user = tenant(f'image = "{name}"')
    client = user.client()

    def edition():
        return client.run("echo $(</etc/edition)", language="bash").get("stdout")

    assert not edition()  # built, but not promoted
    image("promote", first[:8])
    assert edition() == "first\n"
    assert client.run("hello", language="shout")["stdout"] == "hello!\n"

    running = client.start("import time\nwhile True:\n"
                           "    print(open('/etc/edition').read(), flush=True); time.sleep(0.1)")

    def printed():
        return client.call("get_job", job_id=running, wait_seconds=0).get("stdout", "").split()

    wait_until(printed, "the job to start")
    image("promote", second)
    assert edition() == "second\n"
    assert "in use by a sandbox" in image("rm", first, check=False).stderr
    assert user.policy_file in image("rm", second, check=False).stderr
    so_far = len(printed())
    wait_until(lambda: len(printed()) > so_far, "the job to go on")
    assert set(printed()) == {"first"}
    client.call("cancel_job", job_id=running)

    (stack.image_dir / "store" / second / "microvm").mkdir()  # as if it were packed
    assert f"cordon image pack {first[:12]}" in image("rollback", name).stderr
    assert edition() == "first\n"
    user.set_policy(f'image = "{second}"')
    assert edition() == "second\n"

    unused = imported(entry("etc/edition", "third")).stdout.strip()
    image("rm", unused)
    assert {i["digest"] for i in listed(image, name)} == {first, second}


@pytest.fixture(scope="module")
def exported(stack, small_tarball, tmp_path_factory):
    """A small image from a store of its own: its archive and its manifest."""
    home = tmp_path_factory.mktemp("exporter")
    (home / "travelled.toml").write_text('preload = ["json"]\nfeatured = ["python"]')
    there = {"env": {"CORDON_IMAGE_DIR": str(home / "images")}}
    stack.cordon("image", "import", small_tarball, "--recipe", home / "travelled.toml", **there)
    printed = stack.cordon("image", "export", "travelled", "-o", home / "a b.tar", **there).stdout
    stored = home / "images/store" / printed.strip()
    return home / "a b.tar", json.loads((stored / "manifest.json").read_text())


@pytest.fixture
def refused(image, tmp_path):
    """Imports into an empty store, which must stay so. Returns what was said."""
    def run(archive, *flags):
        store = tmp_path / "images"
        result = image("import", archive, *flags, check=False, env={"CORDON_IMAGE_DIR": str(store)})
        assert result.returncode == 1 and "Traceback" not in result.stderr
        assert not list(store.glob("*/*"))
        return result.stderr
    return run


def forged(path, *entries, **claims):
    """An archive with all that is looked at before the digest."""
    manifest = {"digest": "0" * 64, "name": "forged", "created_at": "2026-01-01T00:00:00Z"}
    with tarfile.open(path, "w") as archive:
        for member, content in (entry("manifest.json", json.dumps(manifest | claims)),
                                entry("root/etc/cordon-image.json", "{}"), *entries):
            archive.addfile(member, content)
    return path


def test_an_exported_image_runs_elsewhere_under_its_digest(stack, image, exported, tenant, name):
    archive, manifest = exported
    digest = manifest["digest"]
    result = image("import", archive, "--digest", digest.upper(), "--promote-as", name)
    assert result.stdout == digest + "\n"
    stored = stack.image_dir / "store" / digest
    assert json.loads((stored / "manifest.json").read_text()) == manifest
    original = archive.parent / "images/store" / digest
    for path in "root/etc", "root/etc/hosts":
        assert (stored / path).stat().st_mtime_ns == (original / path).stat().st_mtime_ns
    assert tenant(f'image = "{digest}"').client().run("6 * 7")["value"] == "42"

    before = (stored / "manifest.json").stat()
    with subprocess.Popen(stack.command("cordon", "image", "export", name, "-o", "-"),
                          env=stack.env, stdout=subprocess.PIPE) as sender:
        again = image("import", "-", stdin=sender.stdout)
    assert (sender.returncode, again.stdout) == (0, digest + "\n") and "already" in again.stderr
    assert (stored / "manifest.json").stat().st_mtime_ns == before.st_mtime_ns


def test_an_image_for_another_processor_is_refused(stack, image, imported, refused, tenant, name,
                                                   tmp_path):
    machine, theirs = (183, "arm64") if IS_X86 else (62, "x86-64")
    foreign = (b"\x7fELF\2\1\1".ljust(18, b"\0") + bytes([machine])).ljust(64, b"\0")
    complaint = f"the image is for {theirs}, and this host is"
    member = tarfile.TarInfo("usr/bin/env")
    member.size = len(foreign)
    assert complaint in imported((member, io.BytesIO(foreign)), check=False).stderr

    # As if the directory of images had been copied from such a host.
    digest = imported(entry("etc/edition", name), flags=["--promote"]).stdout.strip()
    stored = stack.image_dir / "store" / digest
    (stored / "root/usr/bin/env").write_bytes(foreign)
    assert complaint in image("promote", digest, "--as", f"{name}-2", check=False).stderr
    job = tenant(f'image = "{name}"').client().run("6 * 7")
    assert "the image is for another processor" in str(job), job

    manifest = json.loads((stored / "manifest.json").read_text())
    manifest["digest"] = subprocess.check_output(
        ["/usr/bin/python3", "-Bc", "import pathlib, sys, cordon_image.manifest as m\n"
         "print(m.digest_of(pathlib.Path(sys.argv[1])))", stored / "root"],
        cwd=TOP / "image", text=True).strip()
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    subprocess.run(["tar", "-cf", tmp_path / "theirs.tar", "-C", tmp_path, "manifest.json",
                    "-C", stored, "root"], check=True)
    assert complaint in refused(tmp_path / "theirs.tar")


def test_an_export_that_was_changed_or_cut_short_is_refused(exported, refused, tmp_path):
    archive, manifest = exported
    assert f"holds the image {manifest['digest']}" in refused(archive, "--digest", "1" * 64)
    whole, damaged = archive.read_bytes(), tmp_path / "damaged.tar"
    with tarfile.open(archive) as members:
        last = [member for member in members if member.size > 1000][-1]
    for content, complaint in [
        (whole.replace(b"1 localhost cordon", b"2 localhost cordon"), "was changed"),
        (whole[:last.offset], "was changed or cut short"),
        (whole[:last.offset_data + 10], "cannot be unpacked"),
    ]:
        damaged.write_bytes(content)
        assert complaint in refused(damaged, "--digest", manifest["digest"])


@pytest.mark.parametrize("member, complaint", [
    (entry("root/become-root", "x", mode=0o4755), "/become-root is -rwsr-xr-x"),
    (entry("root/pipe", type=tarfile.FIFOTYPE), "/pipe is prw"),
    (entry("root/proc", type=tarfile.SYMTYPE, linkname="etc"), "/proc is a link"),
    (entry("manifest.json", type=tarfile.FIFOTYPE), "no valid manifest.json"),
    (entry("manifest.json", "[]"), "give --name or --recipe"),
    (entry("manifest.json", '{"digest": "../a"}'), "lacks its digest"),
    (entry("root/" + "a/" * 1200 + "b"), "nested too deeply"),
])
def test_an_export_that_cordon_would_not_write_is_refused(refused, tmp_path, member, complaint):
    assert complaint in refused(forged(tmp_path / "forged.tar", member))


def test_an_export_leads_nowhere_outside_the_store(refused, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "ours").write_text("ours")
    link = entry("root/out", type=tarfile.SYMTYPE, linkname=str(outside))
    for members in ([link, entry("root/out/planted", "x")],
                    [entry("../../../../outside/planted", "x")],
                    [link, entry("root/hard", type=tarfile.LNKTYPE, linkname="root/out/ours")]):
        assert "cannot be unpacked" in refused(forged(tmp_path / "forged.tar", *members))
        assert [(p.name, p.stat().st_nlink) for p in outside.iterdir()] == [("ours", 1)]


def test_an_export_is_scanned_by_the_host_that_imports_it(exported, refused, tmp_path):
    (tmp_path / "house.yar").write_text('rule house { strings: $a = "localhost cordon" '
                                        'condition: $a }')
    assert "/etc/hosts: YARA rule house" in refused(exported[0], "--rules", tmp_path)
