#!/usr/bin/env python3
"""Check that each file of the library includes only its own layer and lower ones, that no modules (a header
with its source) include each other in a cycle, and that the headers which another library sees are marked for export.

Takes paths relative to the root of the project, and ignores those outside include/ and src/.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. Layers in one row are independent: neither may include the other.
ROWS = [
    "base",
    "platform",
    "stack timers unwind events",
    "sched",
    "traceback",
    "runtime",
    "sync chan",
    "time",
    "context",
    "io",
    "async",
    "net os",
    "diag synctest",
    "heap malloc_profile",
    "gc",
    "tls",
    "http",
]
RANK = {layer: rank for rank, row in enumerate(ROWS) for layer in row.split()}

EXEMPT = ("include/weft/weft.hpp", "include/weft/shim/")
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<quoted>[^"]+)"|<(?P<angled>weft/[^>]+)>)')

# The layers that are libraries of their own. All others are in the core.
LIBRARY_OF_LAYER = {"heap": "gc", "gc": "gc", "tls": "tls", "http": "http", "malloc_profile": "malloc_profile"}
EXPORT_MARK = "#pragma GCC visibility push(default)"

# These change the scheduler's shared state, which other layers may only read.
RESTRICTED_HEADERS = {"sched/locked_scheduler.hpp": ("sched", "runtime")}

# In a synctest bubble now() is fake, and these layers pace the runtime itself.
ON_REAL_TIME = "platform stack timers unwind events sched traceback runtime diag".split()
CALLERS_CLOCK = re.compile(r"(?<![\w.:>`])(?:weft::)?now\(\)(?! const)|\bfrom_now\(\)")


def layer_of(path: str) -> str:
    """The layer of a path as a file or an #include spells it: its first folder, or an umbrella header's name."""
    return path.removeprefix("include/").removeprefix("weft/").removeprefix("src/").split("/")[0].removesuffix(".hpp")


def objection(path: str, included: str) -> str | None:
    own, other = layer_of(path), layer_of(included)
    if included == "weft/weft.hpp":
        return "the library includes the layers that it needs, not all of them"
    if other not in RANK or "/" not in included or ".." in included.split("/"):
        return 'spell it "weft/<layer>/x.hpp" if it is public, or "<layer>/x.hpp" if it is private'
    if path.startswith("include/") and not included.startswith("weft/"):
        return "a public header cannot include a private one"
    if own not in RESTRICTED_HEADERS.get(included, (own,)):
        return f"only {' and '.join(RESTRICTED_HEADERS[included])} may include it"
    if other != own and RANK[other] >= RANK[own]:
        return f"{other} is not below {own}"
    return None


def problems_in(path: str) -> Iterator[str]:
    if layer_of(path) not in RANK:
        yield f"{path}: {layer_of(path)} is not a layer in tools/{Path(__file__).name}"
        return
    for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), start=1):
        if layer_of(path) in ON_REAL_TIME and "bubble" not in path and CALLERS_CLOCK.search(line):
            yield f"{path}:{number}: this layer must use real_now()"
        if match := INCLUDE.match(line):
            included = match["quoted"] or match["angled"]
            if reason := objection(path, included):
                yield f"{path}:{number}: includes {included}: {reason}"


def read_include_graph() -> dict[str, set[str]]:
    """The files of the library that each of its files includes."""
    graph = {}
    for path in sorted([*Path("include").rglob("*.[ch]pp"), *Path("src").rglob("*.[ch]pp")]):
        matches = filter(None, map(INCLUDE.match, path.read_text(encoding="utf-8").splitlines()))
        names = (match["quoted"] or match["angled"] for match in matches)
        graph[str(path)] = {f"include/{name}" if name.startswith("weft/") else f"src/{name}" for name in names}
    return graph


def find_cycles(graph: dict[str, set[str]]) -> Iterator[str]:
    modules: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path, included_paths in graph.items():
        module = path.rpartition(".")[0]
        modules.add(module, *({included.rpartition(".")[0] for included in included_paths} - {module}))
    try:
        modules.prepare()
    except graphlib.CycleError as error:
        yield "these modules include each other in a cycle: " + ", ".join(reversed(error.args[1]))


def get_exported_headers(graph: dict[str, set[str]]) -> set[str]:
    """The public headers, and the private ones that another library includes, directly or not."""
    pending = [path for path in graph if path.startswith("include/")]
    for path, included_paths in graph.items():
        library = LIBRARY_OF_LAYER.get(layer_of(path))
        pending += [included for included in included_paths if LIBRARY_OF_LAYER.get(layer_of(included)) != library]
    exported = set()
    while pending:
        if (path := pending.pop()) in graph and path not in exported:
            exported.add(path)
            pending += graph[path]
    return exported


def find_export_problems(graph: dict[str, set[str]]) -> Iterator[str]:
    exported = get_exported_headers(graph)
    for path in graph:
        text = Path(path).read_text(encoding="utf-8")
        is_expected = path in exported and "namespace weft" in text
        if (EXPORT_MARK in text) != is_expected:
            yield f"{path}: {'needs' if is_expected else 'does not need'} `{EXPORT_MARK}` after its includes"


def main() -> int:
    paths = [path for path in sys.argv[1:] if path.startswith(("include/", "src/")) and not path.startswith(EXEMPT)]
    problems = [problem for path in paths for problem in problems_in(path)]
    graph = read_include_graph()
    problems += [*find_cycles(graph), *find_export_problems(graph)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
