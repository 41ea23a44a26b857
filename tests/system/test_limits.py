"""Each limit holds for the whole tree, and is reported by name with a hint."""

import os
import resource

import pytest
from harness.jobs import RunningJob, limits_hit, output_of

MIB = 1 << 20
TIGHT = """
[limits]
memory = "200M"
wall_time = "20s"
processes = 24
scratch = "8M"
scratch_files = 100
output = "4M"
output_files = 10
open_files = 50
file_size = "6M"
"""


@pytest.fixture(scope="module")
def tight_tenant(stack):
    tenant = stack.tenant(TIGHT)
    yield tenant
    tenant.remove()


@pytest.fixture
def tight(tight_tenant, workspace):
    return tight_tenant.client("--workspace", workspace)


def expect(job, status, limit, value):
    assert (job["status"], limits_hit(job).get(limit)) == (status, value), job
    assert job["hint"]


def test_memory(tight):
    job = tight.run("open('a.txt', 'w').write('x'); print('before'); b'x' * (300 << 20)")
    expect(job, "memory_limit", "memory", 200 * MIB)
    assert (job["stdout"], job["artifacts"]) == ("before\n", [])
    assert 150 * MIB < job["usage"]["peak_memory_bytes"] <= 201 * MIB
    assert output_of(tight, "print(len(b'x' * (120 << 20)) >> 20)") == "120\n"


def test_memory_binds_children_together_and_ends_a_job_that_would_hang(tight):
    job = tight.run("""
import os, time
for _ in range(4):
    if os.fork() == 0:
        held = b'x' * (80 << 20)
        break
time.sleep(600)
""")
    expect(job, "memory_limit", "memory", 200 * MIB)


def test_files_in_memory_count_as_memory(tight):
    code = "import os\nfor _ in range(45): os.posix_fallocate(os.memfd_create('m'), 0, 5 << 20)"
    expect(tight.run(code), "memory_limit", "memory", 200 * MIB)


def test_the_kernel_has_no_swap_for_a_job_and_a_cap_on_all_jobs(stack, client):
    with RunningJob(stack, client) as job:
        cgroup = stack.systemctl("show", "-P", "ControlGroup", f"cordon-job-{job.uid}.scope")
        top = stack.root / "sys/fs/cgroup"
        v2 = (top / "cgroup.controllers").exists()
        top /= "" if v2 else "memory"
        swap, cap = ("swap.max", "max") if v2 else ("swappiness", "limit_in_bytes")
        assert (top / cgroup[1:] / f"memory.{swap}").read_text() == "0\n"
        assert cgroup.startswith("/cordon.slice/cordon-jobs.slice/")
        all_jobs = int((top / f"cordon.slice/cordon-jobs.slice/memory.{cap}").read_text())
    assert all_jobs < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 0.8


def test_wall_time_can_be_lowered_by_a_request(client):
    job = client.run("trap '' TERM INT HUP; echo a > half.txt; sleep 600", language="bash",
                     timeout_seconds=1)
    expect(job, "timeout", "wall_time", 1)
    assert job["artifacts"] == []


def test_wall_time_cannot_be_raised_by_a_request(tenant):
    client = tenant("[limits]\nwall_time = '500ms'").client()
    job = client.run("sleep 600", language="bash", timeout_seconds=500)
    expect(job, "timeout", "wall_time", 0.5)


def test_cpus_bind_the_whole_tree_and_size_thread_pools(tenant):
    client = tenant("[limits]\ncpus = 0.2").client()
    job = client.run("for n in 1 2 3; do yes > /dev/null & done; wait", language="bash",
                     timeout_seconds=3)
    expect(job, "timeout", "cpus", 0.2)
    assert job["usage"]["cpu_ms"] < 0.25 * job["usage"]["wall_ms"]
    assert output_of(client, "echo $OPENBLAS_NUM_THREADS $OMP_NUM_THREADS $PYTHON_CPU_COUNT",
                     language="bash") == "1 1 1\n"


def test_processes_counts_threads_too(tight):
    job = tight.run("""
import threading, time
try:
    while True: threading.Thread(target=time.sleep, args=[600], daemon=True).start()
except RuntimeError:
    print(threading.active_count())
""")
    expect(job, "ok", "processes", 24)
    assert job["stdout"] == "23\n"  # and init


def test_a_fork_bomb_ends_with_its_job(tight):
    job = tight.run("""
import os, time
while True:
    try: os.fork()
    except OSError: time.sleep(0.05)
""", timeout_seconds=3)
    expect(job, "timeout", "processes", 24)


def test_scratch_is_shared_by_tmp_and_shm(tight):
    fill = "set -e; head -c 4M /dev/zero > /tmp/a; head -c {} /dev/zero > /dev/shm/b"
    assert not limits_hit(tight.run(fill.format("4M"), language="bash"))
    expect(tight.run(fill.format("5M"), language="bash"), "error", "scratch", 8 * MIB)


def test_scratch_files(tight):
    assert not limits_hit(tight.run("touch /tmp/{1..100}", language="bash"))
    expect(tight.run("touch /tmp/{1..200}", language="bash"), "error", "scratch_files", 100)


@pytest.mark.parametrize("code", [
    "yes | head -c 5M > a.txt; true",
    f"yes | head -c {4 * MIB + 1} > a.txt",
    "truncate -s 5M sparse.txt",
    "yes | head -c 3M > a.txt; ln a.txt b.txt",
])
def test_output_bytes(tight, code):
    job = tight.run(code, language="bash")
    expect(job, "output_limit", "output", 4 * MIB)
    assert job["artifacts"] == []


@pytest.mark.parametrize("code", ["touch {1..11}.txt", "touch {1..999}.txt; true",
                                  "mkdir {1..999}; true"])
def test_output_files(tight, code):
    job = tight.run(code, language="bash")
    expect(job, "output_limit", "output_files", 10)
    assert job["artifacts"] == []


def test_outputs_exactly_at_the_limits_pass(tight):
    job = tight.run(f"""for n in {{1..9}}; do mkdir $n; echo > $n/a.txt; done
                        yes | head -c {4 * MIB - 9} > big.txt""", language="bash")
    assert (job["status"], len(job["artifacts"]), limits_hit(job)) == ("ok", 10, {})


def test_open_files_may_be_as_many_as_the_policy_and_the_host_allow(stack, tenant):
    most = min(1 << 19, resource.prlimit(stack.pid, resource.RLIMIT_NOFILE)[1])
    client = tenant(f"limits.open_files = {most}").client()
    assert output_of(client, "ulimit -n", language="bash") == f"{most}\n"


def test_open_files(tight):
    expect(tight.run("[open('/dev/null') for _ in range(60)]"), "error", "open_files", 50)
    assert tight.run("ulimit -n 51", language="bash")["status"] == "error"


def test_file_size(tight):
    expect(tight.run("open('/tmp/a', 'wb').write(bytes(7 << 20))"), "error", "file_size", 6 * MIB)
    job = tight.run("exec head -c 7M /dev/zero > /tmp/a", language="bash")
    expect(job, "signaled", "file_size", 6 * MIB)


def test_io_slows_reads_from_disk(tenant):
    client = tenant("[limits]\nio = '1M'").client()
    big = client.put("big.bin", os.urandom(8 * MIB))
    job = client.run("while dd if=/work/input/big.bin of=/dev/null bs=64K iflag=direct; do "
                     "echo all; done", language="bash", inputs=[big], timeout_seconds=4)
    expect(job, "timeout", "io", MIB)
    assert job["stdout"] == ""


def test_a_limit_that_the_kernel_lacks_refuses_the_job(fresh_stack):
    overrides = fresh_stack.root / "etc/systemd/system/cordon-job-.scope.d"
    overrides.mkdir()
    (overrides / "zz.conf").write_text("[Scope]\nMemoryMax=infinity\n")
    fresh_stack.systemctl("daemon-reload")
    with fresh_stack.client() as client:
        job = client.run("print('ran')")
    assert (job["status"], job["stdout"]) == ("sandbox_error", ""), job
    assert "memory." in job["hint"]


def test_a_running_job_keeps_its_policy(stack, tenant):
    owner = tenant("[limits]\nopen_files = 100")
    client = owner.client()
    with RunningJob(stack, client) as job:
        owner.set_policy("[limits]\nopen_files = 200")
        assert output_of(client, "ulimit -n", language="bash") == "200\n"
        assert client.call("get_job", job_id=job.id, wait_seconds=0)["status"] == "running"
