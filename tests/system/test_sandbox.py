"""What a job can see and touch: one probe for each control, run from inside."""

import ast
import json

from harness.jobs import RunningJob, output_of

ATTEMPT = """
import errno, os, socket
def attempt(action, *arguments):
    try:
        action(*arguments)
        return "worked"
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)
"""


def probe(client, code, **arguments):
    job = client.run(ATTEMPT + code, **arguments)
    assert job["status"] == "ok", job
    return ast.literal_eval(job["value"])


def test_the_image_and_inputs_are_read_only(client):
    paths = ["/new", "/usr/bin/new", "/etc/new", "/opt/cordon/new", "/dev/new", "/work/new",
             "/work/input/new", "/mnt/new", "/mnt/user-data/uploads/new"]
    found = probe(client, f"[attempt(open, path, 'w') for path in {paths}]")
    assert found == ["EROFS"] * len(paths)
    found = probe(client, "[attempt(os.chmod, '/work/input/a', 0o666), "
                          "attempt(os.unlink, '/work/input/a')]", inputs=[client.put("a", "1")])
    assert found == ["EROFS"] * 2


def test_a_job_cannot_change_its_script(client):
    found = probe(client, "[attempt(open, __file__, 'a'), attempt(os.unlink, __file__), "
                          "attempt(os.chmod, __file__, 0o777)]")
    assert found == ["EACCES", "EACCES", "EPERM"]


def test_no_mount_honours_setuid_and_no_writable_one_devices(client):
    for line in output_of(client, "cat /proc/self/mountinfo", language="bash").splitlines():
        place, options = line.split()[4], set(line.split()[5].split(","))
        assert "nosuid" in options, line
        assert "nodev" in options or "ro" in options or place == "/dev/pts", line


def test_dev_and_the_environment_are_built_from_nothing(client):
    devices, variables = probe(client, "sorted(os.listdir('/dev')), dict(os.environ)")
    assert devices == ["fd", "full", "null", "ptmx", "pts", "random", "shm", "stderr", "stdin",
                       "stdout", "tty", "urandom", "zero"]
    of_systemd = {"INVOCATION_ID", "JOURNAL_STREAM", "NOTIFY_SOCKET", "LISTEN_FDS", "WATCHDOG_PID"}
    assert not of_systemd & set(variables)
    assert not [name for name in variables if "proxy" in name.lower()]
    assert variables["HOME"] == "/tmp"


def test_the_hosts_files_and_facts_are_hidden(client):
    paths = ["/etc/passwd", "/etc/cordon", "/run/cordon", "/var/lib/cordon", "/sys/fs/cgroup"]
    assert probe(client, f"[path for path in {paths} if os.path.exists(path)]") == []
    assert probe(client, "socket.gethostname(), open('/proc/cmdline').read(), "
                         "open('/proc/self/cgroup').read().count('cordon')") == ("cordon", "", 0)


def test_a_job_holds_only_its_three_streams(client):
    code = "[n for n in range(1024) if attempt(os.fstat, n) == 'worked'], os.read(0, 1)"
    assert probe(client, code) == ([0, 1, 2], b"")


def test_a_job_sees_only_itself_and_its_init_and_cannot_touch_that(client):
    found = probe(client, """[
        sorted(filter(str.isdigit, os.listdir('/proc'))), attempt(os.kill, 1, 9),
        attempt(os.listdir, '/proc/1/fd'), attempt(open, '/proc/1/mem', 'rb'),
        attempt(open, '/proc/1/oom_score_adj', 'w')]""")
    assert found == [["1", "2"], "EPERM", "EACCES", "EACCES", "EACCES"]


def test_kernel_settings_cannot_be_written(client):
    paths = ["/proc/sys/kernel/hostname", "/proc/sys/net/ipv4/ip_forward",
             "/proc/sys/vm/swappiness"]
    assert probe(client, f"[attempt(open, path, 'w') for path in {paths}]") == ["EACCES"] * 3


def test_there_is_no_route_and_no_resolver(client):
    found = probe(client, "(socket.if_nameindex(), open('/proc/net/route').readlines()[1:], "
                          "os.path.exists('/etc/resolv.conf'))")
    assert found == ([(1, "lo")], [], False)


def test_a_job_has_no_privilege_and_can_gain_none(client):
    status = probe(client, "dict(line.split(':') for line in open('/proc/self/status'))")
    assert {int(value, 16) for key, value in status.items() if key.startswith("Cap")} == {0}
    assert (int(status["NoNewPrivs"]), int(status["Seccomp"])) == (1, 2)
    assert probe(client, "attempt(os.setuid, 0), attempt(os.setuid, os.getuid() + 1)") == (
        "EINVAL", "EINVAL")


LEAVE_TRACES = """
import builtins, ctypes, os, socket, subprocess, pandas
for place in ("/tmp", "/dev/shm", "/work/output"):
    open(f"{place}/trace.txt", "w").close()
abstract = socket.socket(socket.AF_UNIX); abstract.bind("\\0trace"); abstract.listen()
server = socket.create_server(("127.0.0.1", 4567))
assert ctypes.CDLL(None).shmget(4567, 4096, 0o1666) >= 0
subprocess.Popen(["sleep", "600"])
builtins.trace = pandas.trace = os.environ["TRACE"] = "1"
"""
FIND_TRACES = """
import builtins, ctypes, pandas
[os.listdir("/tmp") + os.listdir("/dev/shm") + os.listdir("/work/output"),
 attempt(socket.socket(socket.AF_UNIX).connect, "\\0trace"),
 attempt(socket.create_connection, ("127.0.0.1", 4567)),
 ctypes.CDLL(None).shmget(4567, 4096, 0),
 sum(map(str.isdigit, os.listdir("/proc"))),
 hasattr(builtins, "trace") or hasattr(pandas, "trace") or "TRACE" in os.environ]
"""
NO_TRACES = [[], "ECONNREFUSED", "ECONNREFUSED", -1, 2, False]


def test_two_jobs_at_once_share_nothing(stack, client):
    with RunningJob(stack, client, LEAVE_TRACES):
        assert probe(client, FIND_TRACES) == NO_TRACES


def test_two_jobs_in_a_row_share_nothing(client):
    assert client.run(LEAVE_TRACES)["status"] == "ok"
    assert probe(client, FIND_TRACES) == NO_TRACES


def test_no_two_jobs_share_a_uid_or_a_random_number(client):
    code = """
import json, os, random, secrets, ssl, tempfile, uuid, numpy, pandas
print(json.dumps([os.getuid(), random.random(), numpy.random.random(), secrets.token_hex(),
                  numpy.random.default_rng().random(), ssl.RAND_bytes(8).hex(), str(uuid.uuid4()),
                  tempfile.mktemp(), pandas.Series(range(1000)).sample(5).to_json()]))
"""
    started = [client.start(code) for _ in range(3)]
    draws = [json.loads(client.finish(job)["stdout"]) for job in started]
    draws += [json.loads(output_of(client, code)) for _ in range(2)]
    assert [len(set(column)) for column in zip(*draws)] == [5] * 9


def test_tenants_do_not_share_a_template(client, tenant):
    code = "print(hash('text'), id(None), id([]))"
    assert output_of(client, code) != output_of(tenant().client(), code)
