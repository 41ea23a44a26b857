"""Who is admitted while the host's directory of users is down."""

import signal

import pytest
from harness import Stack, wait_until

ANN, ANALYSTS = 63001, 63002
# The stack has the host's accounts, so these names must be nobody's there.
ACME = 'users = ["remote-ann"]\ngroups = ["remote-analysts"]'

MODULE = r"""
/* A directory for the tests, with one user (63001) and one group (63002). The first letter
 * of /etc/outage makes it fail (f), deny every name (d), or hang (h) while it stays so. */
#include <errno.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int outage(void) {
    FILE* file = fopen("/etc/outage", "re");
    if (file == NULL) return 0;
    const int letter = fgetc(file);
    fclose(file);
    return letter;
}

static enum nss_status status_of(const char* name, const char* known, int* error) {
    while (outage() == 'h') usleep(10000);
    if (outage() == 'f') {
        *error = ENOENT; /* as sssd's module does when sssd is not running */
        return NSS_STATUS_UNAVAIL;
    }
    return outage() != 'd' && strcmp(name, known) == 0 ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

enum nss_status _nss_outage_getpwnam_r(const char* name, struct passwd* entry, char* room,
                                       size_t size, int* error) {
    *entry = (struct passwd){"remote-ann", "x", 63001, 63001, "", "/", "/bin/sh"};
    return status_of(name, "remote-ann", error);
}

enum nss_status _nss_outage_getgrnam_r(const char* name, struct group* entry, char* room,
                                       size_t size, int* error) {
    static char* members[] = {NULL};
    *entry = (struct group){"remote-analysts", "x", 63002, members};
    return status_of(name, "remote-analysts", error);
}
"""


class Directory:
    """A stack whose name service asks that module after its files."""

    def __init__(self, stack):
        self.stack = stack
        self.cordon = stack.id_of("group", "cordon")

    def set(self, state):
        """In one step, and readable by the daemons."""
        draft = self.stack.root / "etc/outage.new"
        draft.write_text(state)
        draft.chmod(0o644)
        draft.rename(draft.with_suffix(""))

    def restart(self):
        self.stack.systemctl("restart", "cordon-brokerd")

    def client(self, uid, *groups):
        """Of a user whom the defaults would admit."""
        return self.stack.client(uid=uid, groups=[self.cordon, *groups])

    def outcome(self, uid, *groups):
        with self.client(uid, *groups) as client:
            return outcome(client)


def outcome(client):
    """Whose policy serves the caller, or else the refusal."""
    answer = client.call("describe_environment")
    if "error" in answer:
        return "{code}: {message}".format(**answer["error"])
    return "acme" if answer["limits"]["memory"] == 300 << 20 else "defaults"


@pytest.fixture(scope="module")
def directory_stack():
    with Stack() as stack:
        stack.add_library("libnss_outage.so.2", MODULE)
        (stack.root / "etc/nsswitch.conf").write_text("passwd: files outage\ngroup: files outage\n")
        yield Directory(stack)


@pytest.fixture
def directory(directory_stack):
    directory_stack.set("up")
    directory_stack.stack.write_policy("tenants.d/acme.toml", ACME + '\nlimits.memory = "300M"',
                                       reload=False)
    directory_stack.restart()
    assert directory_stack.outcome(ANN) == directory_stack.outcome(63100, ANALYSTS) == "acme"
    return directory_stack


def test_a_failed_lookup_admits_nobody_whom_it_may_mean(directory):
    neighbour = directory.stack.tenant()
    directory.set("fail")
    directory.restart()
    with directory.client(ANN) as ann:
        for refusal in outcome(ann), directory.outcome(63100, ANALYSTS):
            assert refusal.startswith("unavailable: ") and "could not be looked up" in refusal
        journal = directory.stack.journal("--unit=cordon-brokerd")
        assert '"remote-ann" could not be looked up' in journal
        assert directory.outcome(0, 0) == "defaults"  # the host's own files know root
        assert neighbour.client().call("list_files") == {"files": []}
        directory.set("up")
        wait_until(lambda: outcome(ann) == "acme", "the directory's return to be noticed")
    assert directory.outcome(63100) == "defaults"
    neighbour.remove()


@pytest.mark.parametrize("state", ["fail", "deny"])
def test_a_name_that_stops_resolving_does_not_fall_to_the_defaults(directory, state):
    directory.set(state)
    assert directory.outcome(ANN) == "acme"
    directory.stack.cordon("policy", "reload")
    for caller in [ANN], [63100, ANALYSTS]:
        refusal = directory.outcome(*caller)
        assert refusal.startswith("unavailable: ") and "acme.toml" in refusal
    assert directory.outcome(63100) == "defaults"
    directory.stack.write_policy("tenants.d/acme.toml", "users = [63200]")
    assert directory.outcome(ANN) == "defaults"


def test_a_user_who_appears_later_joins_the_tenant(directory):
    directory.set("deny")
    directory.restart()
    with directory.client(ANN) as ann:
        assert outcome(ann) == "defaults"
    directory.set("up")
    wait_until(lambda: directory.outcome(ANN) == "acme", "ann to be found")


def test_a_directory_that_hangs_holds_only_those_whom_it_may_concern(directory):
    stack = directory.stack
    stack.write_policy("tenants.d/stale.toml", 'users = ["departed"]')
    directory.set("hang")
    try:
        stack.kill("brokerd", signal.SIGHUP)
        with directory.client(63100) as unknown:
            asked = unknown.send("tools/call", name="list_files", arguments={})
            assert directory.outcome(ANN) == "acme"
            assert directory.outcome(0, 0) == "defaults"
            directory.set("up")
            assert not unknown.reply(asked)["isError"]
    finally:
        directory.set("up")
        stack.write_policy("tenants.d/stale.toml", None, reload=False)
