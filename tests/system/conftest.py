"""Fixtures of the system tests.

The tests share one stack. Under tools/with-stack they use that one, which saves starting another.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from harness import Gateway, MockBroker, Stack
from harness.egress_lab import Lab
from harness.microvm_host import MicrovmHost
from harness.processor import IS_X86


@pytest.fixture(scope="session")
def stack():
    """Shared: leave its daemons running and its defaults.toml as it is."""
    if "CORDON_STACK_PID" in os.environ:
        yield Stack().attach(os.environ)
    else:
        with Stack() as started:
            yield started


@pytest.fixture
def fresh_stack():
    """A stack that the test may wreck."""
    with Stack() as started:
        yield started


@pytest.fixture(scope="module")
def own_stack():
    """A module's own, which each test leaves as it found it. In tools/test-vm it is the machine."""
    if os.environ.get("CORDON_STACK_PID") == "1":
        yield Stack().attach(os.environ)
    else:
        with Stack() as started:
            yield started


@pytest.fixture(scope="session")
def analyst_stack():
    """One whose default image is `analyst`. Its tests are marked slow."""
    if not shutil.which("micromamba"):
        pytest.skip("the analyst recipe needs micromamba")
    with Stack(image="analyst") as started:
        yield started


@pytest.fixture(scope="session")
def node_24(tmp_path_factory):
    """A PATH whose `node` and `npm` are Node 24's. Its tests are marked slow."""
    if not shutil.which("micromamba"):
        pytest.skip("Node 24 comes from conda-forge, by micromamba")
    prefix = tmp_path_factory.mktemp("node") / "24"
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                    "--override-channels", "--channel", "conda-forge", "nodejs=24.16.0"],
                   check=True)
    return f"{prefix}/bin:{os.environ['PATH']}"


@pytest.fixture
def workspace():
    return uuid.uuid4().hex


@pytest.fixture
def client(stack, workspace):
    """An empty workspace of root's tenant, whose template is warm after the first test."""
    with stack.client("--workspace", workspace) as connected:
        yield connected


@pytest.fixture
def connect(stack, workspace):
    """connect(*flags) is like `client`, with more flags for `cordon mcp`."""
    with contextlib.ExitStack() as clients:
        yield lambda *flags, **options: clients.enter_context(
            stack.client("--workspace", workspace, *flags, **options))


@pytest.fixture
def data(tmp_path):
    """A folder to share, with sales.csv."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/sales.csv").write_text("a,b\n1,2\n")
    return tmp_path / "data"


@pytest.fixture
def reports(tmp_path):
    """An empty folder beside it."""
    (tmp_path / "reports").mkdir()
    return tmp_path / "reports"


@pytest.fixture
def tenant(stack):
    """tenant(policy_toml) makes a Tenant. Its first job waits for a template to start."""
    with contextlib.ExitStack() as made:
        def make(policy=""):
            created = stack.tenant(policy)
            made.callback(created.remove)
            return created
        yield make


@pytest.fixture
def open_dir():
    """Like tmp_path, but any user can reach it and write to it."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture(scope="session")
def lab_stack(tmp_path_factory):
    with Stack() as started:
        yield Lab(started, tmp_path_factory.mktemp("lab"))


@pytest.fixture
def lab(lab_stack):
    """The egress tests' own stack. The mocks and jobs that a test makes in it end with the test."""
    with lab_stack.cleanup:
        yield lab_stack


@pytest.fixture(scope="session")
def http_stack():
    """Shared by the gateway's tests, which leave its defaults.toml as they found it."""
    with Stack(http=True) as started:
        yield started


@pytest.fixture(scope="session")
def gateway(http_stack):
    return Gateway(http_stack)


@pytest.fixture(scope="session")
def staff(http_stack):
    """The name of a tenant there, with the default policy."""
    return http_stack.tenant().name


@pytest.fixture
def person(gateway, staff):
    """One of the staff, with a key and an empty workspace."""
    return gateway.person(staff)


@pytest.fixture
def mock_broker(open_dir):
    """Pass its `env` to stack.cordon() or stack.client()."""
    with MockBroker(open_dir / "mock.sock") as broker:
        yield broker


@pytest.fixture(scope="session")
def microvm_host():
    if not IS_X86:
        pytest.skip("microVMs need x86-64")
    with MicrovmHost() as started:
        yield started


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Adds the end of the journal to the report of a failure."""
    report = (yield).get_result()
    if report.when == "call" and report.failed:
        for name, value in item.funcargs.items():
            if isinstance(value, Stack):
                with contextlib.suppress(AssertionError):  # the test may have stopped it
                    report.sections.append((f"journal of {name}", value.journal("--lines=25")))
