"""A virtual machine whose disk has a write cache, which a power cut empties."""

import socket
import subprocess

from harness import Client, wait_until

DONE = b"the command's status is "


class Port:
    """To a shell in the machine. A Client takes it for the process of `cordon mcp`."""

    def __init__(self, end):
        with end:
            end.settimeout(900)
            self.stdin, self.stdout = end.makefile("wb"), end.makefile("rb")

    def send(self, command):
        self.stdin.write(command.encode() + b"\n")
        self.stdin.flush()

    def run(self, command):
        """Returns what it printed."""
        self.send(f'(set -e\n{command}\n) </dev/null 2>&1; echo "{DONE.decode()}$?"')
        lines = []
        while not (line := self.stdout.readline()).startswith(DONE):
            assert line, "the machine has stopped"
            lines.append(line.decode())
        assert line == DONE + b"0\n", f"{command}: {''.join(lines)}"
        return "".join(lines)

    def client(self, workspace):
        self.run("true")  # a boot may take longer than a client waits
        self.send(f"exec cordon mcp --workspace {workspace}")
        return Client(self)


class Machine:
    """Leaving the `with` cuts the power, if that is still on."""

    def __init__(self, system, work, ports):
        plug = work / "disk.sock"
        plug.unlink(missing_ok=True)
        # In this mode the filter passes a write on to the file only when it is told to flush.
        self._disk = subprocess.Popen(
            ["nbdkit", "--exit-with-parent", "--unix", plug, "--filter=cache", "file",
             work / "disk", "cache=writeback", "cache-min-block-size=4096"], env={"TMPDIR": work})
        wait_until(plug.exists, "the disk")
        pairs = [socket.socketpair() for _ in range(ports)]
        numbers = [theirs.fileno() for _, theirs in pairs]
        self._qemu = subprocess.Popen([
            "setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-accel", "tcg",
            "-m", "3G", "-nodefaults", "-display", "none", "-nic", "none",
            "-serial", f"file:{work}/console", "-device", "virtio-rng-pci",
            "-drive", f"file=nbd+unix:///?socket={plug},format=raw,if=virtio,cache=writeback",
            "-kernel", next(system.glob("boot/vmlinuz-*")),
            "-initrd", next(system.glob("boot/initrd.img-*")),
            "-append", "root=/dev/vda rw console=ttyS0 quiet systemd.getty_auto=no mitigations=off",
            "-device", "virtio-serial-pci",
            *(word for number in numbers for word in (
                "-chardev", f"socket,id=p{number},fd={number}",
                "-device", f"virtserialport,chardev=p{number},name=p{number}"))], pass_fds=numbers)
        for _, theirs in pairs:
            theirs.close()
        self.ports = [Port(ours) for ours, _ in pairs]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut_power()

    def cut_power(self):
        # The machine first: it must not live to see its disk fail.
        for process in (self._qemu, self._disk):
            process.kill()
            process.wait()
