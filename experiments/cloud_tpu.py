"""Trains a preset on a new Cloud TPU slice, resumes it after preemption, and deletes the slice.

Flags after `--` go to `muzero-jax train`. See docs/cloud-tpu.md.
"""

import dataclasses
import re
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from time import sleep

import tyro

from muzero_jax.core.errors import unknown
from muzero_jax.presets import PRESETS

RUNTIMES = {
    **dict.fromkeys(("v2", "v3", "v4"), "tpu-ubuntu2204-base"),
    "v5litepod": "v2-alpha-tpuv5-lite",
    "v5p": "v2-alpha-tpuv5",
    "v6e": "v2-alpha-tpuv6e",
}
LOST = ("SUSPENDING", "SUSPENDED")
POLL_SECONDS, LEASE_SECONDS, PATIENCE_POLLS = 60, 90, 10
# Liveness is read first, so that a trainer that ends between the two reads is not taken for dead.
STATUS = (
    'kill -0 "$(cat job/pid)" 2>/dev/null && s=running || s=vanished; '
    'echo "status=$(cat job/exit 2>/dev/null || echo $s)"; tail -n 30 job/log || true'
)


class Failed(Exception):
    """Another slice would not help."""


class Lost(Exception):
    """Another slice can resume the run."""


@dataclasses.dataclass
class Options:
    preset: tyro.conf.Positional[str]
    flags: tyro.conf.Positional[tuple[str, ...]] = ()
    """For `muzero-jax train`, after `--`."""
    _: dataclasses.KW_ONLY
    out: str
    """The run's folder, gs://BUCKET/PATH."""
    project: str
    zone: str
    accelerator: str = "v4-32"
    runtime: str | None = None
    """The TPU software version. By default, the one that Google lists for JAX."""
    spot: bool = False
    """Cheaper, and may be preempted."""
    name: str = "muzero"
    """The start of each slice's name."""
    package: str | None = None
    """A wheel's path or a git+https:// URL. By default, a wheel built from this checkout."""
    restarts: int = 20
    """The most slices to create after the first."""
    dry_run: bool = False
    """Print the commands and run none."""


def say(text):
    print(text, file=sys.stderr, flush=True)


class Slice:
    def __init__(self, options):
        # The random ending keeps the name, and so every deletion, to a slice of this launcher's.
        self.options, self.name = options, f"{options.name}-{secrets.token_hex(4)}"
        self.deletion = self.gcloud("queued-resources", "delete", self.name, "--force")
        self.advice = f"It costs money until deleted:\n  {shlex.join(self.deletion)}"

    def gcloud(self, *words):
        where = f"--project={self.options.project}", f"--zone={self.options.zone}"
        return ["gcloud", "compute", "tpus", *words, *where, "--quiet"]

    def ssh(self, script, *flags):
        # Without keep-alives, ssh can wait for hours on a worker that has been preempted.
        flags = "--worker=all", "--ssh-flag=-oServerAliveInterval=30", *flags
        return self.gcloud("tpu-vm", "ssh", self.name, *flags, f"--command={script}")

    def creation(self):
        o = self.options
        runtime = o.runtime or RUNTIMES[o.accelerator.partition("-")[0]]
        kind = f"--accelerator-type={o.accelerator}", f"--runtime-version={runtime}"
        flags = f"--node-id={self.name}", *kind, *["--spot"] * o.spot
        return self.gcloud("queued-resources", "create", self.name, *flags)

    def description(self, form="value(state.state)"):
        return self.gcloud("queued-resources", "describe", self.name, f"--format={form}")

    def setup(self, package):
        """Copies, installs and starts. Each is safe to repeat, as gcloud does when ssh drops."""
        o, requirement = self.options, f"muzero-jax[tpu] @ {package}"
        if isinstance(package, Path):
            requirement = f"./{package.name}[tpu]"
            yield self.gcloud("tpu-vm", "scp", str(package), f"{self.name}:", "--worker=all")
        # The images' Python is too old for the package, so uv fetches its own.
        yield self.ssh(
            "python3 -m pip install -q --user uv && "
            "python3 -m uv venv -q --allow-existing --python 3.14 venv && "
            f"python3 -m uv pip install -q --python venv/bin/python {shlex.quote(requirement)}"
        )
        train = ["venv/bin/muzero-jax", "train", o.preset, "--out", o.out, "--cluster", "auto"]
        job = f"{shlex.join([*train, *o.flags])}; echo $? >job/draft; mv job/draft job/exit"
        yield self.ssh(
            f"if mkdir job; then nohup sh -c {shlex.quote(job)} >job/log 2>&1 </dev/null & "
            "echo $! >job/pid; fi"
        )

    def state(self):
        """The request's state, unless it is one that training cannot go on from."""
        while (asked := run(self.description())).returncode:
            if "NOT_FOUND" in asked.stderr:
                raise Failed(f"{self.name} was deleted from elsewhere.")
            # A laptop that is offline says nothing about the slice.
            say(f"Cannot reach {self.name}; trying again. {asked.stderr.strip()}")
            sleep(POLL_SECONDS)
        state = asked.stdout.strip()
        if state in LOST:
            raise Lost(f"{self.name} was preempted.")
        if state in ("FAILED", "DELETING"):
            raise Failed(f"{self.name} is {state}.\n{run(self.description('yaml(state)')).stdout}")
        return state

    def fail(self, message):
        # Workers break before the request's state shows a preemption.
        sleep(2 * POLL_SECONDS)
        self.state()
        raise Failed(message)

    def workers(self):
        """Each worker's status (running, vanished, unreachable or an exit code) and last lines."""
        with tempfile.TemporaryDirectory() as folder:
            asked = run(self.ssh(STATUS, f"--output-directory={folder}"))
            logs = {f.stem: f.read_text(errors="replace") for f in sorted(Path(folder).iterdir())}
        for worker, log in (logs or {"0": asked.stderr}).items():
            found = re.search(r"^status=(\w+)\s(.*)", log, re.M | re.S)
            status, lines = found.groups() if found else ("unreachable", log)
            yield worker, status, lines.strip()

    def train(self, package):
        while (state := self.state()) != "ACTIVE":
            say(f"{self.name} is {state}.")
            sleep(POLL_SECONDS)
        for command in self.setup(package):
            # A new worker may refuse ssh, or have its package manager busy.
            for _ in range(3):
                if not (done := run(command)).returncode:
                    break
                sleep(POLL_SECONDS)
                self.state()
            else:
                self.fail(f"Could not set up the workers:\n{done.stdout}{done.stderr}")
        doubts = 0
        while doubts < PATIENCE_POLLS:
            sleep(POLL_SECONDS)
            self.state()
            names, statuses, logs = zip(*self.workers(), strict=True)
            if failures := [
                f"Worker {name} exited with status {status}:\n{log}"
                for name, status, log in zip(names, statuses, logs, strict=True)
                if status.isdecimal() and status not in ("0", "143")  # 143 is an early SIGTERM
            ]:
                self.fail("\n".join(failures))
            # A trainer also exits with 0 when it is told to stop, so its words decide.
            end = re.search(r".* holds the agent of iteration \d+\.", "\n".join(logs))
            if end and set(statuses) == {"0"}:
                return end[0]
            doubts = 0 if set(statuses) == {"running"} else doubts + 1
            # The process that reports progress need not be on worker 0.
            say(f"[{' '.join(statuses)}] " + max(logs, key=len).rpartition("\n")[2])
        raise Lost(f"The workers of {self.name} stopped before the run's end.")

    def delete(self):
        say(f"Deleting {self.name}.")
        for _ in range(PATIENCE_POLLS):  # it is refused while the request is changing state
            done = run(self.deletion)
            if not done.returncode or "NOT_FOUND" in done.stderr:
                return
            sleep(POLL_SECONDS)
        raise SystemExit(f"{done.stderr}Could not delete {self.name}. {self.advice}")

    def use(self, package):
        """Creates the slice, trains and deletes it. Gives an exit status, or None to resume."""
        say(f"Creating {self.name}. {self.advice}")
        if (created := run(self.creation())).returncode:
            raise SystemExit(f"{created.stderr}Could not create {self.name}.")
        try:
            status, message = 0, self.train(package)
        except Lost as error:
            status, message = None, error
        except Exception as error:  # whatever went wrong, the slice must not be left running
            status, message = 1, error if isinstance(error, Failed) else repr(error)
        say(message)
        self.delete()
        return status


def run(command):
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise SystemExit(f"{command[0]} is not on PATH. Install the Google Cloud CLI.") from None


def check(o):
    if o.preset not in PRESETS:
        raise SystemExit(str(unknown("preset", o.preset, PRESETS)))
    family, package = o.accelerator.partition("-")[0], o.package or "git+"
    for message, fine in {
        "--out must be gs://BUCKET/PATH, to outlive the slice": re.match(r"gs://[^/]+/.", o.out),
        "--name must be up to 40 lower-case letters, digits and hyphens, from a letter": (
            re.fullmatch(r"[a-z][a-z0-9-]{0,39}", o.name)
        ),
        f"Give --runtime: none is known for {o.accelerator}": o.runtime or family in RUNTIMES,
        "--package must be a wheel's path or a git+ URL": package.startswith("git+")
        or (package.endswith(".whl") and Path(package).is_file()),
        "--restarts cannot be negative": o.restarts >= 0,
        "The launcher sets train's --out and --cluster": not {"--out", "--cluster"}
        & {flag.partition("=")[0] for flag in o.flags},
    }.items():
        if not fine:
            raise SystemExit(f"{message}.")


def find_package(options, folder):
    if given := options.package:
        return given if given.startswith("git+") else Path(given).resolve()
    checkout = Path(__file__).resolve().parent.parent
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, str(checkout)]
    if options.dry_run:
        print(shlex.join(build))
        return Path(folder, "muzero_jax-VERSION-py3-none-any.whl")
    if (built := run(build)).returncode:
        raise SystemExit(f"{built.stderr}Could not build a wheel. Give one with --package.")
    return next(Path(folder).glob("*.whl"))


def main(options):
    check(options)
    with tempfile.TemporaryDirectory() as folder:
        package = find_package(options, folder)
        for _ in range(1 + options.restarts):
            tpu = Slice(options)
            if options.dry_run:
                commands = tpu.creation(), tpu.description(), *tpu.setup(package)
                watch = tpu.ssh(STATUS, f"--output-directory={folder}")
                print(*map(shlex.join, (*commands, watch, tpu.deletion)), sep="\n")
                return 0
            try:
                if (status := tpu.use(package)) is not None:
                    return status
                sleep(LEASE_SECONDS)  # until the dead trainer's hold on the folder lapses
            except KeyboardInterrupt:
                say(f"Interrupted. {tpu.name} may still be running. {tpu.advice}")
                return 130
    raise SystemExit(f"Gave up after {options.restarts} restarts. The same command resumes.")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(tyro.cli(Options, description=__doc__)))
