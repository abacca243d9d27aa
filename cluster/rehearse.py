"""Rehearse on one machine: start a head and workers as separate Ray nodes, and submit job.py.

Other options go to job.py. Only the processes that this script started are ever stopped.
"""

import argparse
import os
import random
import secrets
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
STARTUP_SECONDS = 120
PORTS = range(20_000, 32_768)
"""Below those that the system hands out, of which Ray takes dozens while it starts."""
MULTI_MACHINE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
"""On any system, a head with this set to 0 listens only on loopback. A worker needs 1."""


def can_isolate():
    """Whether each node can have a network of its own."""
    has_tools = all(map(shutil.which, ("ip", "nsenter", "unshare")))
    return (
        has_tools and not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode
    )


class Namespaces:
    """Each node has a network of its own, joined by a bridge in the head's.

    The machine's own network is left as it is, so the dashboard cannot be reached from it.
    """

    def __init__(self):
        if not can_isolate():
            raise PermissionError("Network namespaces need Linux, root and iproute2.")
        self._hosts = []

    def add_host(self, cluster):
        """A new node's address, and the prefix that runs a command there."""
        hold = ["unshare", "--net", "sh", "-c", "echo ready && exec sleep infinity"]
        holder = cluster.spawn(hold, stdout=subprocess.PIPE)
        with holder.stdout:
            holder.stdout.readline()
        self._hosts.append(["nsenter", f"--net=/proc/{holder.pid}/ns/net"])
        number, head, host = len(self._hosts), self._hosts[0], self._hosts[-1]
        if host is head:
            self._ip(head, "link add eth0 type bridge")
        else:
            self._ip(head, f"link add node{number} type veth peer name eth0 netns {holder.pid}")
            self._ip(head, f"link set node{number} master eth0 up")
        self._ip(host, f"address add 10.99.0.{number}/24 dev eth0")
        for command in ("link set lo up", "link set eth0 up"):
            self._ip(host, command)
        return f"10.99.0.{number}", host

    def _ip(self, host, command):
        subprocess.run([*host, "ip", *command.split()], check=True)


class Cluster:
    """A context manager. Its token, home folder and Ray's files are private and temporary."""

    def __init__(self, workers=2, cpus=1, gpus=0, namespaces=False):
        self._size, self._cpus, self._gpus = workers, cpus, gpus
        self._network = Namespaces() if namespaces else None
        self._processes, self._head, self._on_head, self.workers = [], None, [], []

    def __enter__(self):
        # Not under $TMPDIR, since Ray's sockets need short paths.
        self._folder = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")
        self.home = Path(self._folder.name)
        self.token_path = self.home / "token"
        self.token_path.write_text(secrets.token_hex(32))
        # Without this file in its home, Ray queries cloud metadata addresses.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self._env = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_A", "RAY_JOB"))}
        self._env |= {
            "HOME": str(self.home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_TMPDIR": str(self.home),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(self.token_path),
            "RAY_USAGE_STATS_ENABLED": "0",
            MULTI_MACHINE: "1" if self._network else "0",
        }
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for process in reversed(self._processes):
            self.kill(process)
        self._folder.cleanup()

    def spawn(self, command, env=None, **options):
        """Start a process that ends with the cluster."""
        env = self._env | (env or {})
        process = psutil.Popen(command, env=env, start_new_session=True, **options)
        self._processes.append(process)
        return process

    def run(self, command, **options):
        """Start a command on the head's network, with the cluster's address and token."""
        return self.spawn([*self._on_head, *map(str, command)], **options)

    def submit(self, arguments, **options):
        """Send job.py through `ray job submit`, which follows its log until it ends."""
        where = ["--address", self.dashboard, "--working-dir", HERE]
        job = ["python", "job.py", *arguments]
        return self.run([*RAY, "job", "submit", *where, "--", *job], **options)

    def add_worker(self):
        # Ray would swap 127.0.0.1 for a public address. 0.0.0.0 also leads to loopback.
        head = self._env["RAY_ADDRESS"].replace("127.0.0.1", "0.0.0.0")
        options = [f"--address={head}", f"--num-gpus={self._gpus}"]
        host = self._network.add_host(self)[1] if self._network else []
        self.workers.append(self._start_node(host, options, {MULTI_MACHINE: "1"}))

    def replace_worker(self):
        """Kill the oldest worker without warning, as a lost spot instance is, and start another."""
        self.kill(self.workers.pop(0))
        self.add_worker()

    def kill(self, process):
        """SIGKILL a process that `spawn` started, and its descendants."""
        family = []
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()

    def _start(self):
        address, self._on_head = (
            self._network.add_host(self) if self._network else ("127.0.0.1", [])
        )
        port, dashboard_port, client_port = _free_ports(3)
        self.dashboard = f"http://127.0.0.1:{dashboard_port}"
        options = [f"--port={port}", f"--dashboard-port={dashboard_port}", "--num-gpus=0"]
        options += ["--head", "--include-dashboard=true", f"--ray-client-server-port={client_port}"]
        options += [f"--node-ip-address={address}"]
        self._head = self._start_node(self._on_head, options, {})
        self._env["RAY_ADDRESS"] = f"{address}:{port}"
        for _ in range(self._size):
            self.add_worker()

    def _start_node(self, host, options, env):
        """Ray picks free ports for those that are 0, so nodes and other clusters can coexist."""
        ports = ["dashboard-agent-listen-port", "min-worker-port", "max-worker-port"]
        options = [*options, *(f"--{name}=0" for name in ports)]
        options += [f"--num-cpus={self._cpus}", f"--object-store-memory={2**28}", "--block"]
        # In one folder, each node would replace the others' copies of a job's files.
        options += [f"--temp-dir={(folder := self.home / str(len(self._processes)))}"]
        log = folder.with_suffix(".log")
        with log.open("w") as file:
            env = env | {"PYTHONUNBUFFERED": "1"}
            node = self.spawn([*host, *RAY, "start", *options], env, stdout=file, stderr=file)
        deadline = time.monotonic() + STARTUP_SECONDS
        while "Ray runtime started" not in log.read_text():
            has_ended = any(one.poll() is not None for one in (node, self._head) if one)
            if has_ended or time.monotonic() > deadline:
                logs = "\n".join(path.read_text() for path in sorted(self.home.glob("*.log")))
                raise RuntimeError(f"A Ray node did not start. The nodes' logs:\n{logs}")
            time.sleep(0.1)
        return node


def _free_ports(count):
    ports = []
    for port in random.SystemRandom().sample(PORTS, len(PORTS)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            break
    return ports


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("storage", help="the folder for results and experience")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cpus", type=int, default=1, help="for each node")
    parser.add_argument("--worker-gpus", type=int, default=0, help="real or not")
    parser.add_argument("--namespaces", action="store_true", help="a network for each node")
    args, rest = parser.parse_known_args()
    storage = Path(args.storage).expanduser().resolve()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with Cluster(args.workers, args.cpus, args.worker_gpus, args.namespaces) as cluster:
        signal.signal(signal.SIGUSR1, lambda *_: cluster.workers and cluster.replace_worker())
        print(f"The dashboard is at {cluster.dashboard}, and its token in {cluster.token_path}.")
        print(f"To lose a worker and replace it: kill -USR1 {os.getpid()}", flush=True)
        return cluster.submit([storage, *rest]).wait()


if __name__ == "__main__":
    sys.exit(main())
