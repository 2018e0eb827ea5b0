"""Pauses, time and memory with a large heap under churn."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from processes import run

SHAPES = {
    "baskets": "A dictionary of shopping baskets",
    "trees": "Trees of small objects",
    "list": "One linked list",
    "array": "One array, stored to at random",
}


def measure(runtime: Path, program: Path, shape: str) -> tuple[float, float, float]:
    cost, output = run([runtime, program, shape, "1"], {"CLARET_CACHE": "off"})
    longest, total = map(float, output.split())
    return longest, total, cost.megabytes


def lines(claret: Path, dotnet: Path, program: Path, rounds: int) -> Iterator[str]:
    yield "| Heap | Longest pause: `dotnet` | Claret | Time: `dotnet` | Claret | Memory: `dotnet` | Claret |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for shape, title in SHAPES.items():
        turns = [[measure(runtime, program, shape) for runtime in (dotnet, claret)] for _ in range(rounds)]
        stock, own = ([median(column) for column in zip(*runs)] for runs in zip(*turns))
        bases = [f"{stock[0] * 1000:,.0f} ms", f"{stock[1]:.1f} s", f"{stock[2]:,.0f} MB"]
        cells = [f"{base} | {mine / theirs:.2f}" for base, mine, theirs in zip(bases, own, stock)]
        yield f"| {title} | {' | '.join(cells)} |"
