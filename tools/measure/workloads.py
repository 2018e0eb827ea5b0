"""What is measured. Each workload gives a row of the table."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from processes import CHECKOUT, Command, Cost, build, peak_megabytes, run, take_turns

HERE = Path(__file__).resolve().parent
HELLO = CHECKOUT / "tests/cases/core/hello.cs"
WARM_UPS = 2
LARGE_LINES = 50_000
LOAD_SECONDS = 10
SWITCHES = ["CLARET_INLINE_CACHES", "CLARET_SPECULATION", "CLARET_ESCAPE_ANALYSIS", "CLARET_TRACES"]

Measure = Callable[[Command, Mapping[str, str]], Cost]


class Row(NamedTuple):
    name: str
    unit: str
    costs: dict[str, Cost]
    """For "dotnet", "warm" and "cold", and "mono" if it can run the program; or for each variable that is off."""


def timed(expected: str, is_small: bool = False) -> Measure:
    def measure(command: Command, variables: Mapping[str, str]) -> Cost:
        cost, output = run(command, variables)
        if output != expected:
            sys.exit(f"measure: {' '.join(map(str, command))} printed {output[:200]!r}")
        return cost._replace(megabytes=peak_megabytes(command, variables)) if is_small else cost
    return measure


def requests_a_second(command: Command, variables: Mapping[str, str]) -> Cost:
    with subprocess.Popen(command, env={**os.environ, **variables}, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            load = ["wrk", "-t1", "-c50", f"-d{LOAD_SECONDS}s", f"{server.stdout.readline().strip()}/item/7"]
            # The first load lets each runtime finish compiling.
            report = [run(load, {})[1] for _ in range(2)][-1]
            peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        finally:
            server.terminate()
    if "errors" in report or "Non-2xx" in report:
        sys.exit(f"measure: the server failed:\n{report}")
    return Cost(float(report.partition("Requests/sec:")[2].split()[0]), int(peak) / 1024)


def large_source() -> str:
    """The benchmarks, each in a namespace of its own, as often as it takes."""
    sources = [path.read_text() for path in sorted(CHECKOUT.glob("benchmarks/*.cs"))]
    declaration = re.compile(r"^((public|sealed|static|abstract|readonly|ref|unsafe|partial) )*"
                             r"(class|struct|record|interface|enum|delegate) |^\[[A-Z]|\Z", re.MULTILINE)
    text = ""
    while text.count("\n") < LARGE_LINES:
        for source in sources:
            start = [0, *(using.end() for using in re.finditer(r"^using [\w. =]+;$", source, re.MULTILINE))][-1]
            end = next(declaration.finditer(source)).start()
            text += (f"namespace Part{len(text)} {{ {source[:start]}\nstatic class Program {{ static async "
                     f"System.Threading.Tasks.Task Run() {{ {source[start:end]}\n}} }}\n{source[end:]} }}\n")
    return text


@dataclass
class Workloads:
    claret: Path
    root: Path
    folder: Path
    rounds: int
    pwsh: Path | None

    def compare(self, name: str, arguments: Command, measure: Measure, *, unit: str = "s", rounds: int = 1,
                others: Mapping[str, Command] | None = None) -> Row:
        """`rounds` multiplies the usual number. `others` replaces or adds to the runtimes that are compared with."""
        commands: dict[str, Command] = {"dotnet": [self.root / "dotnet", *arguments], **(others or {})}
        runners = {key: functools.partial(measure, command, {}) for key, command in commands.items()}
        runners["warm"] = functools.partial(measure, [self.claret, *arguments], {})
        runners["cold"] = functools.partial(measure, [self.claret, *arguments], {"CLARET_CACHE": "off"})
        settle = functools.partial(run, [self.claret, "cache", "wait"], {})
        take_turns({"warm": runners["warm"]}, WARM_UPS, settle)
        return Row(name, unit, take_turns(runners, self.rounds * rounds, settle))

    def program(self, source: Path, *options: str) -> Path:
        program = self.folder / source.stem / f"{source.stem}.dll"
        program.parent.mkdir(exist_ok=True)
        if not build(program, *options, source):
            sys.exit(f"measure: {source} does not compile")
        return program

    def on_mono(self, source: Path, expected: str) -> dict[str, Command]:
        program, mono = self.folder / f"{source.stem}.exe", shutil.which("mono")
        if not mono or not build(program, source):
            return {}
        trial = subprocess.run([mono, program], capture_output=True, text=True, check=False)
        return {"mono": [mono, program]} if trial.stdout == expected else {}

    def benchmarks(self) -> Iterator[Row]:
        for source in sorted(CHECKOUT.glob("benchmarks/*.cs")):
            expected = source.with_suffix(".out").read_text()
            yield self.compare(source.stem, [self.program(source)], timed(expected), others=self.on_mono(source, expected))

    def switches(self) -> Iterator[Row]:
        for source in sorted(CHECKOUT.glob("benchmarks/*.cs")):
            measure = functools.partial(timed(source.with_suffix(".out").read_text()), [self.claret, self.program(source)])
            runners = {name: functools.partial(measure, {"CLARET_CACHE": "off", name: "off"})
                       for name in ["CLARET_CACHE", *SWITCHES]}
            yield Row(source.stem, "s", take_turns(runners, self.rounds, lambda: None))

    def compiler(self, source: Path) -> Command:
        references = max(self.root.glob("packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0")).glob("*.dll")
        options = self.folder / "options.rsp"
        options.write_text(" ".join(["-nologo -nostdlib -optimize+ -unsafe -warn:0 -t:library", f'-out:"{self.folder}/out.dll"',
                                     *(f'-r:"{path}"' for path in references)]))
        return [max(self.root.glob("sdk/10.*/Roslyn/bincore/csc.dll")), "-noconfig", f"@{options}", source]

    def start_up(self) -> Iterator[Row]:
        greeting = HELLO.with_suffix(".out").read_text()
        yield self.compare("hello world", [self.program(HELLO)], timed(greeting, is_small=True), rounds=10,
                           others=self.on_mono(HELLO, greeting))
        source = Path(shutil.copy(HELLO, self.folder))
        by_sdk: Command = [self.root / "dotnet", "run", "--property:PublishAot=false", source]
        run(by_sdk, {})
        yield self.compare("`hello.cs` from source", [source], timed(greeting, is_small=True), rounds=2, others={"dotnet": by_sdk})
        yield self.compare("C# compiler, a small file", self.compiler(HELLO), timed(""))
        if self.pwsh:
            yield self.compare("`pwsh -NoProfile -c 1+1`", [self.pwsh, "-NoProfile", "-c", "1+1"], timed("2\n"))

    def first_runs(self) -> Iterator[Row]:
        source = self.folder / "large.cs"
        source.write_text(large_source())
        programs = {"C# compiler, a small file": (self.compiler(HELLO), ""),
                    f"C# compiler, {LARGE_LINES:,} lines": (self.compiler(source), "")}
        if self.pwsh:
            programs["`pwsh -NoProfile -c 1+1`"] = [self.pwsh, "-NoProfile", "-c", "1+1"], "2\n"
        library, empty = ({"CLARET_HOME": str(self.folder / name)} for name in ("library", "empty"))
        run([self.claret, "setup"], library)

        def ten_runs(measure: Measure, command: Command) -> Cost:
            costs = [measure(command, empty) for _ in range(10)]
            return Cost(sum(cost.value for cost in costs) / 10, costs[0].megabytes)

        def empty_caches() -> None:
            for home in library, empty:
                run([self.claret, "cache", "wait"], home)
            for cache in self.folder / "library/cache", self.folder / "empty":
                shutil.rmtree(cache, ignore_errors=True)

        for name, (arguments, expected) in programs.items():
            measure, command = timed(expected), [self.claret, *arguments]
            runners = {"dotnet": functools.partial(measure, [self.root / "dotnet", *arguments], {}),
                       "cold": functools.partial(measure, command, {"CLARET_CACHE": "off"}),
                       "library": functools.partial(measure, command, library)}
            if source not in arguments:
                runners["ten"] = functools.partial(ten_runs, measure, command)
            yield Row(name, "s", take_turns(runners, self.rounds, empty_caches))

    def applications(self) -> Iterator[Row]:
        source = self.folder / "large.cs"
        source.write_text(large_source())
        yield self.compare(f"C# compiler, {LARGE_LINES:,} lines", self.compiler(source), timed(""))
        frameworks = list(self.root.glob("shared/Microsoft.AspNetCore.App/10.*"))
        if frameworks and shutil.which("wrk"):
            program = self.program(HERE / "web.cs", *(f"-r:{path}" for path in max(frameworks).glob("*.dll")))
            options = {"framework": {"name": "Microsoft.AspNetCore.App", "version": "10.0.0"}}
            program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
            yield self.compare("ASP.NET Core, JSON", [program], requests_a_second, unit="requests/s")
