"""Building programs, and timing processes side by side."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
DOTNET_SH = CHECKOUT / "scripts/dotnet.sh"

Command = Sequence[str | Path]


class Cost(NamedTuple):
    value: float
    """Seconds, unless the workload has a unit of its own."""
    megabytes: float


def use_sdk() -> Path:
    """Takes on the environment that dotnet.sh sets up, and returns the root of .NET."""
    shell = subprocess.run(["bash", "-ec", 'source "$0"; env -0', DOTNET_SH], stdout=subprocess.PIPE, check=True)
    os.environb.update(entry.partition(b"=")[::2] for entry in shell.stdout.split(b"\0")[:-1])
    os.environ.update(TZ="UTC", LC_ALL="C.UTF-8", DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_NOLOGO="1",
                      POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
    return Path(os.environ["DOTNET_ROOT"])


def build(program: Path, *arguments: str | Path) -> bool:
    """An `.exe` is built for .NET Framework."""
    script = f'source "$0"; {"cs48" if program.suffix == ".exe" else "cs"} "$@"'
    return subprocess.run(["bash", "-ec", script, DOTNET_SH, program, *arguments], stdout=subprocess.DEVNULL,
                          check=False).returncode == 0


def run(command: Command, variables: Mapping[str, str]) -> tuple[Cost, str]:
    """Runs a command to its end, and returns what it printed."""
    with tempfile.TemporaryFile() as out:
        # What `subprocess` does besides would be a good part of hello world's time.
        arguments, environment = list(map(str, command)), {**os.environ, **variables}
        files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, out.fileno(), 1)]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawnp(arguments[0], arguments, environment, file_actions=files), 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        if status:
            sys.exit(f"measure: {' '.join(arguments)} ended with {os.waitstatus_to_exitcode(status)}: {out.read(500)!r}")
        return Cost(seconds, usage.ru_maxrss / 1024), out.read().decode()


def peak_megabytes(command: Command, variables: Mapping[str, str]) -> float:
    """For a program that may be smaller than this one, whose size a child inherits as its peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        run(["/usr/bin/time", "-o", report.name, "-f", "%M", *command], variables)
        return int(report.read()) / 1024


def take_turns(runners: Mapping[str, Callable[[], Cost]], rounds: int, settle: Callable[[], object]) -> dict[str, Cost]:
    """The medians. `settle` is called after each run, so that no background work falls into the next."""
    costs: dict[str, list[Cost]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, runner in runners.items():
            costs[name].append(runner())
            settle()
    return {name: Cost(*map(median, zip(*each))) for name, each in costs.items()}
