"""The tables and the chart."""

from collections.abc import Iterable, Iterator
from html import escape
from statistics import geometric_mean

from workloads import SWITCHES, Row

HEADER = ["| Program | `dotnet` | Claret, warm | Claret, saved code off | Mono | Memory: `dotnet` | Claret, warm |",
          "|---|--:|--:|--:|--:|--:|--:|"]


def ratio(row: Row, runtime: str, field: int = 0) -> float:
    return row.costs[runtime][field] / row.costs["dotnet"][field]


def line(row: Row) -> str:
    value, megabytes = row.costs["dotnet"]
    base = f"{value * 1000:,.0f} ms" if row.unit == "s" else f"{value:,.0f} {row.unit}"
    ratios = [f"{ratio(row, name):.2f}" if name in row.costs else "" for name in ("warm", "cold", "mono")]
    return f"| {' | '.join([row.name, base, *ratios])} | {megabytes:,.0f} MB | {ratio(row, 'warm', 1):.2f} |"


def mean_line(rows: list[Row]) -> str:
    warm, cold, memory = (f"**{geometric_mean(ratio(row, *key) for row in rows):.2f}**"
                          for key in (("warm", 0), ("cold", 0), ("warm", 1)))
    return f"| **Geometric mean** | | {warm} | {cold} | | | {memory} |"


def switch_lines(rows: Iterable[Row]) -> Iterator[str]:
    yield "| Program | No inline caches | No speculation | No escape analysis | No traces |"
    yield "|---|--:|--:|--:|--:|"
    table = []
    for row in rows:
        table.append([row.costs[name].value / row.costs["CLARET_CACHE"].value for name in SWITCHES])
        yield f"| {row.name} | {' | '.join(f'{share:.2f}' for share in table[-1])} |"
    yield f"| **Geometric mean** | {' | '.join(f'**{geometric_mean(column):.2f}**' for column in zip(*table))} |"


def first_run_lines(rows: Iterable[Row]) -> Iterator[str]:
    yield "| First run | `dotnet` | Saved code off | The library's images | Ten runs | Memory: `dotnet` | Off | The library's images |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    for row in rows:
        seconds, megabytes = row.costs["dotnet"]
        times = [f"{ratio(row, name):.2f}" if name in row.costs else "" for name in ("cold", "library", "ten")]
        sizes = [f"{ratio(row, name, 1):.2f}" for name in ("cold", "library")]
        yield f"| {' | '.join([row.name, f'{seconds * 1000:,.0f} ms', *times, f'{megabytes:,.0f} MB', *sizes])} |"


def chart(rows: Iterable[Row]) -> str:
    """Bars of time as a share of `dotnet`'s. A rate is shown as the time for one request."""
    left, unit, longest, pitch = 190, 240, 2.0, 26
    parts = ['<text x="190" y="14" fill="#8a1538">■ warm</text><text x="260" y="14" fill="#777">■ saved code off</text>']
    bottom = 24
    for row in rows:
        parts.append(f'<text x="{left - 6}" y="{bottom + 14}" text-anchor="end">{escape(row.name.replace("`", ""))}</text>')
        for top, runtime, colour in ((bottom, "warm", "#8a1538"), (bottom + 11, "cold", "#bbb")):
            share = ratio(row, runtime) if row.unit == "s" else 1 / ratio(row, runtime)
            width = round(min(share, longest) * unit)
            parts.append(f'<rect x="{left}" y="{top}" width="{width}" height="10" fill="{colour}"/>'
                         f'<text x="{left + width + 4}" y="{top + 9}" font-size="10">{share:.2f}</text>')
        bottom += pitch
    parts.append(f'<path d="M{left + unit} 20V{bottom}" stroke="#000" stroke-dasharray="3"/>'
                 f'<text x="{left + unit}" y="{bottom + 14}" text-anchor="middle">the time of dotnet</text>')
    size = f'width="{left + longest * unit + 40:.0f}" height="{bottom + 22}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
                      f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
