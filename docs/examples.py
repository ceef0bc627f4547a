"""Follow the tutorial and the guides in an empty folder, and compare what they show with what happens.

`python -m docs.examples` prints the differences, and with `--renew` writes the real output into the pages.

A block that starts with the comment `# PATH` is saved there, or with `# Add to PATH` appended. In a `console` block,
each `$` line is run. The lines under it are its output, and `...` stands for lines that are left out. A command with
no output shown must succeed. Other blocks, which install or serve something, are not run.
"""

import difflib
import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

from mlgate.demo.sandbox import close_database

DOCS = Path(__file__).parent.absolute()
GUIDES = ("answer-an-alert", "tune-alerts", "roll-out", "retrain-weekly", "managed-platform")
PAGES = [DOCS / "tutorial.md", *(DOCS / "guides" / f"{name}.md" for name in GUIDES)]
SHOWN_AS_TODAY = date(2026, 4, 13)


def follow(page):
    """The page as it should be."""
    return re.sub(r"^```(\w+)\n(.*?)^```", follow_block, page.read_text(encoding="utf-8"), flags=re.S | re.M)


def follow_block(block):
    language, text = block.groups()
    if language == "console":
        text = re.sub(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", follow_command, text, flags=re.M)
    elif language in ("python", "yaml"):
        appended, name = re.match(r"# (Add to )?(\S+)\n", text).groups()
        Path(name).parent.mkdir(exist_ok=True)
        with Path(name).open("a" if appended else "w", encoding="utf-8") as file:
            file.write(text)
    return f"```{language}\n{text}```"


def follow_command(match):
    command, shown = match.groups()
    with tempfile.TemporaryFile("a+", encoding="utf-8") as file:
        with redirected(file, sys.stdout, sys.stderr):
            status = run(command)
        file.seek(0)
        output = file.read()
    if status not in ((0, 1) if shown else (0,)):
        sys.exit(f"`{command}` ended with status {status}:\n{output}")
    lines = excerpt(wrapped(timeless(output)), like=shown.splitlines()) if shown else []
    return "\n".join([f"$ {command}", *lines, ""])


def run(command):
    """Python programs run in this process, since each would otherwise spend seconds on the same imports."""
    program, *arguments = map(os.path.expandvars, shlex.split(command))
    if program == "export":
        os.environ.update(each.split("=", 1) for each in arguments)
        return 0
    if program not in ("python", "mlgate", "airflow"):
        return subprocess.run(command, shell=True, check=False).returncode
    if arguments[-2:-1] == [">"]:
        with Path(arguments[-1]).open("w", encoding="utf-8") as file, redirected(file, sys.stdout):
            return run(shlex.join([program, *arguments[:-2]]))
    try:
        sys.argv = arguments if program == "python" else [program, *arguments]
        (runpy.run_path if program == "python" else runpy.run_module)(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        return 1 if isinstance(end.code, str) else end.code or 0
    return 0


@contextmanager
def redirected(file, *streams):
    originals = {stream: os.dup(stream.fileno()) for stream in streams}
    for stream in streams:
        os.dup2(file.fileno(), stream.fileno())
    try:
        yield
    finally:
        for stream, original in originals.items():
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)


def timeless(output):
    """With the same clock and ids whenever it is run, and no word of progress."""

    def moved(time):
        ahead = datetime.fromisoformat(time[0]).replace(tzinfo=UTC) - datetime.now(UTC)
        days = round(ahead.total_seconds() / 86_400)
        return time[0] if days < 0 else f"{date.fromordinal(SHOWN_AS_TODAY.toordinal() + days)} 09:00"

    output = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?", moved, output)
    output = re.sub(r".*Judging windows: .*\n", "", output)
    output = re.sub(r"\b[0-9a-f]{32}\b", "…", output)
    return re.sub(r"\b(\d+|an?) (second|minute)s? ago", "just now", output)


def wrapped(output):
    """As on a terminal 110 wide, where a long line goes on under its last column."""
    lines = []
    for line in output.splitlines():
        columns = re.match(r"(.{0,40}  )?", line)[0]
        lines += textwrap.wrap(line, 110, subsequent_indent=" " * len(columns), break_on_hyphens=False) or [""]
    return lines


def excerpt(lines, like):
    """The parts of the lines that are most like those between the `...` of an earlier excerpt."""

    def nearest(line, start):
        likeness = [difflib.SequenceMatcher(None, line, other).ratio() for other in lines[start:]] or [0]
        return start + likeness.index(max(likeness))

    parts, end = [part.splitlines() for part in re.split(r"^\.\.\.$\n?", "\n".join(like), flags=re.M)], 0
    chosen = []
    for index, part in enumerate(parts):
        chosen += ["..."] * (index > 0)
        if part:
            start = nearest(part[0], end) if index else 0
            end = nearest(part[-1], start) + 1 if index < len(parts) - 1 else len(lines)
            chosen += lines[start:end]
    return chosen


def main(renew):
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "MLFLOW_TRACKING", "MLGATE"))]:
        del os.environ[name]
    sys.stdout.reconfigure(line_buffering=True)
    differences = []
    with tempfile.TemporaryDirectory() as clone:
        for name in ("docs", "dags"):
            Path(clone, name).symlink_to(DOCS.parent / name)
        Path(clone, "tutorial").mkdir()
        with chdir(Path(clone, "tutorial")):
            os.environ.update(PWD=str(Path.cwd()), VIRTUAL_ENV=sys.prefix, LOGNAME="you")
            Path("dags").mkdir()
            sys.path.append(str(Path("dags").absolute()))  # Airflow 3.1's `dags test` leaves it out.
            for page in PAGES:
                shown, real = page.read_text(encoding="utf-8"), follow(page)
                if renew:
                    page.write_text(real, encoding="utf-8")
                differences += difflib.unified_diff(
                    shown.splitlines(), real.splitlines(), page.name, "real", lineterm=""
                )
        close_database()
    print("\n".join(differences))
    return bool(differences) and not renew


if __name__ == "__main__":
    sys.exit(main(renew="--renew" in sys.argv))
