"""Everyday commands of the SDK, in the installed root and in one that `claret setup` has made."""

import functools
import itertools
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from processes import Cost, run, take_turns

# Both sides' build servers get faster for about this many builds.
WARM_UPS = 6
# The command, and what is added to a source file before each run.
STEPS = {
    "`dotnet build`, with nothing to do": (["build"], ""),
    "After an edit that only its own project sees": (["build"], "// {number}\n"),
    "After an edit that other projects see": (["build"], "public class Added{number} {{ }}\n"),
    "`dotnet test --no-build`": (["test", "--no-build"], ""),
}


def lines(claret: Path, installed: Path, folder: Path, source: Path, rounds: int) -> Iterator[str]:
    """`source` is a C# file in a solution, of which each side gets a copy."""
    solution = next(above for above in source.parents if any(above.glob("*.sln*")))
    roots = {"dotnet": installed, "claret": folder / "root"}
    subprocess.run([claret, "setup", roots["claret"]], stdout=subprocess.DEVNULL, check=True)
    for name in roots:
        shutil.copytree(solution, folder / name, copy_function=shutil.copyfile)
    numbers = itertools.count()

    def dotnet(name: str, arguments: list[str], addition: str = "") -> Cost:
        os.chdir(folder / name)
        if addition:
            with source.relative_to(solution).open("a") as file:
                file.write(addition.format(number=next(numbers)))
        variables = {"DOTNET_ROOT": str(roots[name]), "PATH": f"{roots[name]}:{os.environ['PATH']}"}
        return run([roots[name] / "dotnet", *arguments], variables)[0]

    def settle() -> None:
        subprocess.run([claret, "cache", "wait"], check=True)

    yield "| Command | `dotnet` | Claret, warm |"
    yield "|---|--:|--:|"
    try:
        for title, step in STEPS.items():
            runners = {name: functools.partial(dotnet, name, *step) for name in roots}
            take_turns(runners, WARM_UPS, settle)
            costs = take_turns(runners, rounds, settle)
            stock = costs["dotnet"].value
            yield f"| {title} | {stock * 1000:,.0f} ms | {costs['claret'].value / stock:.2f} |"
    finally:
        for name in roots:
            dotnet(name, ["build-server", "shutdown"])
