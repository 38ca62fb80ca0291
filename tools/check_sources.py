#!/usr/bin/env python3
"""Run clang-tidy on C++ files, and compile each header among them alone.

clang-tidy spends most of its time in the standard library's headers, so the sources of one layer or one program are
checked together, as one translation unit. Their file-local names must therefore differ.
"""

import argparse
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = "clang-tidy-22"
HEADER_FILTER_SPECIALS = re.compile(r"[][\\.^$|()*+?{}]")
INCLUDED_NAME = re.compile(r'^#include [<"]([^>"]+)', re.MULTILINE)
FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: (?:fatal error|error|warning): )", re.MULTILINE)

# The analyser's default budget for each function is ten times this, and as much slower.
ANALYSER_BUDGET = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]


@dataclass(frozen=True)
class Recipe:
    """How the build compiles a source."""

    compiler: str
    flags: tuple[str, ...]
    target: str


def read_recipes(build: Path) -> dict[Path, Recipe]:
    recipes = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        if entry["file"].endswith(".cpp"):
            words = shlex.split(entry["command"])
            output = words.index("-o")
            target = words[output + 1].partition(".dir/")[0]
            recipes[Path(entry["file"]).resolve()] = Recipe(words[0], tuple(words[1:output]), target)
    return recipes


def top_folders(path: Path) -> tuple[str, ...]:
    """Such as ("src", "sched") or ("bench",)."""
    return path.relative_to(ROOT).parent.parts[:2]


def recipe_for(path: Path, recipes: dict[Path, Recipe]) -> Recipe:
    """A file that the build does not compile borrows from its closest neighbour; a public header, from the library."""
    if path in recipes:
        return recipes[path]
    near = ROOT / "src" if path.is_relative_to(ROOT / "include") else path
    return recipes[max(recipes, key=lambda source: len(Path(os.path.commonpath([source, near])).parts))]


def includes(paths: list[Path]) -> str:
    return "".join(f'#include "{path}"\n' for path in paths)


@functools.cache
def includes_chrono(header: Path) -> bool:
    """Whether the header includes <chrono>, directly or through the project's other headers."""
    names = INCLUDED_NAME.findall(header.read_text(encoding="utf-8"))
    paths = (ROOT / directory / name for name in names for directory in ("include", "src", "tests"))
    return "chrono" in names or any(includes_chrono(path) for path in paths if path.is_file())


@functools.cache
def precompile_chrono(compiler: str, flags: tuple[str, ...], scratch: Path) -> Path:
    directory = Path(tempfile.mkdtemp(dir=scratch))
    source, output = directory / "chrono.hpp", directory / "chrono.pch"
    source.write_text("#include <chrono>\n", encoding="utf-8")
    subprocess.run([compiler, *flags, "-fpch-instantiate-templates", "-x", "c++-header", source, "-o", output],
                   check=True)
    return output


def header_command(header: Path, recipe: Recipe, scratch: Path) -> list[str]:
    """<chrono> is most of the work. It is precompiled only for headers that include it, so it hides no omission."""
    command = [recipe.compiler, *recipe.flags, "-fsyntax-only"]
    if header.is_relative_to(ROOT / "src") or header.is_relative_to(ROOT / "include"):
        if includes_chrono(header):
            command += ["-include-pch", str(precompile_chrono(recipe.compiler, recipe.flags, scratch))]
    return [*command, "-include", str(header), "-x", "c++", os.devnull]


def tidy_commands(files: list[Path], recipes: dict[Path, Recipe], scratch: Path) -> list[list[str]]:
    """One command for each layer or program, the largest first. They report on `files` only."""
    units: dict[tuple[Recipe, tuple[str, ...]], list[Path]] = defaultdict(list)
    for path in files:
        folders = top_folders(path)
        if folders == ("include", "weft"):
            folders = ("src", path.relative_to(ROOT).parts[2].removesuffix(".hpp"))
        if path.suffix == ".cpp" and path not in recipes:
            folders = (*folders, path.stem)  # A program that a script builds, with its own main().
        units[recipe_for(path, recipes), folders].append(path)

    # clang-tidy looks for its settings beside the main file, so the scratch directory mirrors the project.
    for config in [ROOT / ".clang-tidy", *ROOT.glob("*/.clang-tidy")]:
        copy = scratch / config.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(config, copy)

    wanted = "|".join(HEADER_FILTER_SPECIALS.sub(r"\\\g<0>", str(path)) for path in files)
    commands: list[list[str]] = []
    for (recipe, folders), members in sorted(units.items(), key=lambda unit: -sum(p.stat().st_size for p in unit[1])):
        # The analyser looks into included sources only if the main file has this name.
        main_file = scratch.joinpath(*folders, f"UnifiedSource{len(commands)}.cpp")
        main_file.parent.mkdir(parents=True, exist_ok=True)
        main_file.write_text(includes(members), encoding="utf-8")
        commands.append([CLANG_TIDY, "--quiet", f"--header-filter=^({wanted})$", str(main_file),
                         "--", *recipe.flags, *ANALYSER_BUDGET])
    return commands


def findings_of(command: list[str]) -> list[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == 0:
        return []
    if done.stdout:
        return [finding for finding in FINDING_START.split(done.stdout) if finding]
    return [done.stderr or f"{command[0]} ended with status {done.returncode}\n"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory of the lint preset")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    recipes = read_recipes(args.build)
    files = [path.resolve() for path in args.files if path.suffix in (".cpp", ".hpp")]
    headers = [path for path in files if path.suffix == ".hpp"]

    # A finding in a header comes from every unit that includes it.
    seen: set[str] = set()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        commands = [header_command(path, recipe_for(path, recipes), Path(scratch)) for path in headers]
        for findings in pool.map(findings_of, tidy_commands(files, recipes, Path(scratch)) + commands):
            for finding in findings:
                if finding not in seen:
                    seen.add(finding)
                    print(finding, end="", file=sys.stderr, flush=True)
    return 1 if seen else 0


if __name__ == "__main__":
    sys.exit(main())
