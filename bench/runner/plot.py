"""Keeps the latest speeds of each suite, and draws them: a row for each suite, and a dot for each case."""

import json
import math
from html import escape
from pathlib import Path
from statistics import geometric_mean

Speeds = dict[str, dict[str, float]]

BENCH = Path(__file__).resolve().parent.parent
RECORD, PICTURE = BENCH / "speeds.json", BENCH.parent / "docs/performance.svg"
WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 820, 170, 70, 56, 44
STYLE = "text{font:12px sans-serif;fill:#222}.small{font-size:10px;fill:#666}circle{fill:#2b6cb0;fill-opacity:.6}"


def record(row: str, speeds: dict[str, float]) -> None:
    rows: Speeds = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    rows[row] = {case: round(speed, 3) for case, speed in speeds.items()}
    RECORD.write_text(json.dumps(rows, indent=1) + "\n")
    PICTURE.write_text(draw(rows), encoding="utf-8")


def _text(x: float, y: float, anchor: str, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" class="{style}">{escape(text)}</text>'


def draw(rows: Speeds) -> str:
    powers = [math.log2(speed) for speeds in rows.values() for speed in speeds.values()]
    lowest, highest = min(math.floor(min(powers)), -1), max(math.ceil(max(powers)), 2)
    bottom = TOP + ROW_HEIGHT * len(rows)

    def x(speed: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(speed) - lowest) / (highest - lowest)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 10}"><style>{STYLE}</style>',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(WIDTH / 2, 20, "middle", "Speed against HotSpot: a dot for each case, and a bar at the geometric mean"),
    ]
    for speed in (2.0**power for power in range(lowest, highest + 1)):
        parts.append(f'<path d="M{x(speed):.0f} {TOP - 6}V{bottom}" stroke="{"#222" if speed == 1 else "#ddd"}"/>')
        parts.append(_text(x(speed), TOP - 12, "middle", f"{speed:g}x"))
    for index, (name, speeds) in enumerate(rows.items()):
        y, mean = TOP + ROW_HEIGHT * index + 16, geometric_mean(speeds.values())
        parts.append(_text(LEFT - 14, y + 4, "end", f"{name}: {mean:.2f}x"))
        for case, speed in speeds.items():
            title = f"<title>{escape(case)}: {speed:.2f}x</title>"
            parts.append(f'<circle cx="{x(speed):.1f}" cy="{y}" r="4">{title}</circle>')
        parts.append(f'<path d="M{x(mean):.1f} {y - 10}v20" stroke="#c05621" stroke-width="3"/>')
        slowest, fastest = min(speeds, key=speeds.__getitem__), max(speeds, key=speeds.__getitem__)
        parts.append(_text(x(speeds[slowest]), y + 20, "end", slowest, "small"))
        if fastest != slowest:
            parts.append(_text(x(speeds[fastest]), y + 20, "start", fastest, "small"))
    return "\n".join([*parts, "</svg>\n"])
