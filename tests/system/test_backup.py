"""`cordon store backup` and `restore`."""

import concurrent.futures
import hashlib
import json
import os
import shutil
import socket
import subprocess
import threading

import pytest
from harness import wait_until
from harness.jobs import RunningJob


def back_up(stack, folder):
    return json.loads(stack.cordon("store", "backup", folder, "--json").stdout)


def blob_of(folder, content):
    [path] = (folder / "blobs").glob(f"*-{hashlib.sha256(content).hexdigest()}")
    return path


def spoil(path):
    path.write_bytes(b"#" * path.stat().st_size)
    os.utime(path, (1, 1))


def meddle(stack, script):
    """Without its socket, collectd cannot be started by another daemon meanwhile."""
    stack.systemctl("stop", "cordon-collectd.socket", "cordon-collectd")
    subprocess.run(script, shell=True, cwd=stack.state_dir, check=True)
    stack.systemctl("start", "cordon-collectd.socket")


def require_sound(stack):
    assert json.loads(stack.cordon("store", "verify", "--json").stdout)["set_aside"] == 0
    stack.cordon("audit", "verify")


def refusal(stack, *words):
    done = stack.cordon("store", *words, check=False)
    assert done.returncode == 1, done
    return done.stderr


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backups/cordon"


def test_a_backup_under_load_has_every_id_that_was_returned_before_it(fresh_stack, backup):
    files, jobs, enough = {}, {}, threading.Event()

    def work(name):
        with fresh_stack.client() as client:
            while not enough.is_set():
                content = os.urandom(20_000)
                doomed = client.put("doomed.bin", content[::-1])
                files[client.put(f"{name}.bin", content)] = content
                job = client.run("sha256sum /work/input/* | tee sum.txt; cp /bin/true held.png",
                                 language="bash", inputs=[doomed])
                files[job["artifacts"][0]["file_id"]] = job["stdout"].encode()
                jobs[job["job_id"]] = job["stdout"]
                client.call("delete_file", file_id=doomed)

    with concurrent.futures.ThreadPoolExecutor() as threads:
        workers = [threads.submit(work, name) for name in "abc"]
        try:
            for count in (5, 15, 25):
                wait_until(lambda: len(jobs) >= count or any(done.done() for done in workers))
                promised_files, promised_jobs = dict(files), dict(jobs)
                assert back_up(fresh_stack, backup)["damaged"] == []
        finally:
            enough.set()
    for worker in workers:
        worker.result()

    with fresh_stack.client() as client:
        for file in files:
            client.call("delete_file", file_id=file)
        fresh_stack.cordon("store", "restore", backup)
        require_sound(fresh_stack)
        assert {file: client.read(file) for file in promised_files} == promised_files
        assert {job: client.finish(job)["stdout"] for job in promised_jobs} == promised_jobs


def test_no_blob_is_destroyed_while_a_backup_lasts(fresh_stack):
    back_up_store = 532
    with fresh_stack.client() as client:
        files = [client.put("a.txt", str(number)) for number in range(50)]
        items, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with items, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as collectd:
            with theirs:
                # So that collectd has to wait for us.
                theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
                collectd.connect(str(fresh_stack.run_dir / "collect.sock"))
                socket.send_fds(collectd, [fresh_stack.header(back_up_store)], [theirs.fileno()])
            items.recv(4096)  # the heading
            for file in files:
                client.call("delete_file", file_id=file)
            is_there = [item[-1] for item in iter(lambda: items.recv(4096), b"")]
        assert is_there == [True] * (1 + len(files))
    wait_until(lambda: not any((fresh_stack.state_dir / "blobs").iterdir()), "the blobs to go")


def test_a_later_backup_copies_only_what_is_new_or_spoilt(fresh_stack, backup):
    with fresh_stack.client() as client:
        ids = {content: client.put("a.txt", content) for content in (b"kept", b"gone", b"spoilt")}
        assert back_up(fresh_stack, backup)["copied_files"] == 4
        assert backup.stat().st_mode & 0o077 == 0
        client.call("delete_file", file_id=ids[b"gone"])
        client.put("a.txt", b"new")
    spoil(blob_of(backup, b"spoilt"))
    figures = back_up(fresh_stack, backup)
    assert (figures["files"], figures["copied_files"]) == (4, 3)  # with the database
    assert {blob.read_bytes() for blob in (backup / "blobs").iterdir()} == {
        b"kept", b"spoilt", b"new"}
    assert len(list(backup.glob("*.db"))) == 1
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=backup, check=True)


def test_damage_in_the_store_never_replaces_a_sound_copy(fresh_stack, backup):
    with fresh_stack.client() as client:
        saved = client.put("a.txt", "saved")
        back_up(fresh_stack, backup)
        lost = client.put("b.txt", "lost")
        for content in (b"saved", b"lost"):
            spoil(blob_of(fresh_stack.state_dir, content))
        assert "lacks 1 damaged" in refusal(fresh_stack, "backup", backup)
        assert "damaged files: 1" in refusal(fresh_stack, "restore", backup)
        assert client.read(saved) == b"saved"
        assert client.call("read_file", file_id=lost)["error"]["code"] == "damaged"


def test_a_damaged_backup_changes_nothing_unless_asked(fresh_stack, backup):
    with fresh_stack.client() as client:
        sound, spoilt = client.put("a.txt", "sound"), client.put("b.txt", "spoilt")
        back_up(fresh_stack, backup)
        for file in (sound, spoilt):
            client.call("delete_file", file_id=file)
        later = client.put("c.txt", "later")
        spoil(blob_of(backup, b"spoilt"))
        assert "--partial" in refusal(fresh_stack, "restore", backup)
        wait_until(lambda: not list(fresh_stack.state_dir.glob("restore.*")), "the copies to go")

        [database] = backup.glob("*.db")
        whole = database.read_bytes()
        database.write_bytes(whole[:-1])
        assert "database is damaged" in refusal(fresh_stack, "restore", backup, "--partial")
        assert client.read(later) == b"later"

        database.write_bytes(whole)
        assert "damaged files: 1" in refusal(fresh_stack, "restore", backup, "--partial")
        assert client.read(sound) == b"sound"


def test_a_backup_erases_nothing_that_is_not_its_own(stack, fresh_stack, backup, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "neither empty nor a backup" in refusal(fresh_stack, "backup", tmp_path)
    assert "no finished backup" in refusal(fresh_stack, "restore", tmp_path)
    back_up(fresh_stack, backup)
    assert "another store" in refusal(stack, "backup", backup)
    assert "only root" in fresh_stack.tenant().cordon("store", "backup", backup, check=False).stderr


def test_a_restore_waits_for_running_jobs_and_keeps_the_store_that_it_replaces(fresh_stack, backup):
    with fresh_stack.client() as client:
        fresh_stack.cordon("drain")
        queued = client.start("marker_" + "of_queued_code = 1")
        back_up(fresh_stack, backup)
        assert b"of_queued_code" not in next(backup.glob("*.db")).read_bytes()
        fresh_stack.cordon("resume")
        assert client.finish(queued)["status"] == "ok"
        client.put("later.txt", "later")

        with RunningJob(fresh_stack, client) as job:
            restore = subprocess.Popen(["cordon", "store", "restore", backup], env=fresh_stack.env)
            wait_until(lambda: "cordon_draining 1" in fresh_stack.cordon("metrics").stdout)
            assert "another backup or restore" in refusal(fresh_stack, "backup", backup)
            assert client.call("get_job", job_id=job.id, wait_seconds=0)["status"] == "running"
        assert restore.wait() == 0
        assert client.finish(queued)["status"] == "sandbox_error"  # it must not run twice
        assert client.run("6 * 7")["value"] == "42"
    [replaced] = fresh_stack.state_dir.glob("replaced-*")
    assert blob_of(replaced, b"later").exists() and (replaced / "store.db").exists()


def test_a_restore_ends_its_own_drain_and_no_other(fresh_stack, backup):
    def is_draining():
        return "cordon_draining 1" in fresh_stack.cordon("metrics").stdout

    back_up(fresh_stack, backup)
    with fresh_stack.client() as client, RunningJob(fresh_stack, client):
        with subprocess.Popen(["cordon", "store", "restore", backup], env=fresh_stack.env) as cut:
            wait_until(is_draining)
            cut.kill()
        wait_until(lambda: not is_draining())
    wait_until(lambda: not list(fresh_stack.state_dir.glob("restore.*")), "the copies to go")
    fresh_stack.cordon("drain")
    fresh_stack.cordon("store", "restore", backup)
    assert is_draining()


def test_a_backup_trusts_no_link_and_nothing_that_an_interrupted_one_left(fresh_stack, backup):
    with fresh_stack.client() as client:
        back_up(fresh_stack, backup)
        client.put("a.txt", "new")
        client.put("b.txt", "unreadable")
    blob = blob_of(fresh_stack.state_dir, b"new")
    unwritten = backup / "blobs" / blob.name
    unwritten.write_bytes(bytes(3))
    shutil.copystat(blob, unwritten)
    unreadable = blob_of(fresh_stack.state_dir, b"unreadable")
    os.chown(unreadable, 0, 0)
    unreadable.chmod(0o600)
    assert "lacks 1 damaged" in refusal(fresh_stack, "backup", backup)
    assert unwritten.read_bytes() == b"new"

    elsewhere = (backup / "blobs").rename(backup.parent / "elsewhere")
    (elsewhere / "abc").touch()
    (backup / "blobs").symlink_to(elsewhere)
    assert "blobs" in refusal(fresh_stack, "backup", backup)
    assert (elsewhere / "abc").exists()


@pytest.mark.parametrize("mishap", ["rm store.db*", "find . -mindepth 1 -delete"])
def test_a_restore_needs_no_store(fresh_stack, backup, mishap):
    with fresh_stack.client() as client:
        file = client.put("a.txt", "kept")
        back_up(fresh_stack, backup)
        meddle(fresh_stack, mishap)
        fresh_stack.cordon("store", "restore", backup)
        require_sound(fresh_stack)
        assert client.run("cat /work/input/*", language="bash", inputs=[file])["stdout"] == "kept"
    back_up(fresh_stack, backup)  # it is the same store again


@pytest.mark.parametrize("crash", [
    "mv blobs restore.accepted/replaced-x",
    "mv store.db* blobs quarantine restore.accepted/replaced-x; mv restore.accepted restore.placing"
    "; mv restore.placing/store.db .",
])
def test_a_crash_in_the_middle_of_a_restore_is_made_good(fresh_stack, backup, crash):
    with fresh_stack.client() as client:
        file = client.put("a.txt", "kept")
        back_up(fresh_stack, backup)
        client.call("delete_file", file_id=file)
        meddle(fresh_stack, f"""
            mkdir -p restore.accepted/replaced-x
            cp -a {backup}/blobs {backup}/quarantine restore.accepted
            cp {backup}/store-*.db restore.accepted/store.db
            chown -R --reference=. restore.accepted
            {crash}""")
        assert client.read(file) == b"kept"
    require_sound(fresh_stack)
    assert not list(fresh_stack.state_dir.glob("restore.*"))
    assert (fresh_stack.state_dir / "replaced-x/store.db").exists()
