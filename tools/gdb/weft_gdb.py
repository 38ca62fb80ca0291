"""gdb commands and printers for programs that use weft. Load it with `source`; `help goroutine` says the rest.

It only reads memory, so it serves a core file as it does a live process. It needs no debug information of weft's:
the library says where things lie in tables of named numbers (src/base/debugger_facts.hpp).
"""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import struct
from typing import Any, BinaryIO, Iterable, Iterator, Optional

import gdb
import gdb.printing
import gdb.unwinder

WORD = 8
# Where a list is followed no further, since the program may have been stopped in the middle of changing it.
LONGEST_LIST = 1_000_000
# -EINTR, and the kernel's -ERESTARTSYS, -ERESTARTNOINTR, -ERESTARTNOHAND and -ERESTART_RESTARTBLOCK.
INTERRUPTED_CALL_RESULTS = (-4, -512, -513, -514, -516)


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def number(address: int, size: int = WORD) -> int:
    return int.from_bytes(read(address, size), "little")


def c_string(address: int) -> str:
    return str(gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string("utf-8", "replace"))


def chain(first: int, next_offset: int) -> Iterator[int]:
    for _ in range(LONGEST_LIST):
        if first == 0:
            return
        yield first
        first = number(first + next_offset)


def load_facts(table: str) -> dict[str, int]:
    try:
        address = int(gdb.parse_and_eval(f"(unsigned long) &{table}"))
    except gdb.error:
        raise gdb.GdbError(f"No symbol {table}: the program does not use weft, or has been stripped.") from None
    facts = {}
    while (name := number(address)) != 0:
        facts[c_string(name)] = number(address + WORD)
        address += 2 * WORD
    return facts


@dataclasses.dataclass
class Goroutine:
    id: int
    state: str
    name: str
    created_at: int
    parent: int
    # At most one of the rest is set.
    thread: Optional[Any] = None
    context: int = 0
    # Of one that has no stack: its function, or each `co_await` that it is in.
    places: list[int] = dataclasses.field(default_factory=list)
    priority: int = 1

    def header(self) -> str:
        name = f", name {json.dumps(self.name, ensure_ascii=False)}" if self.name else ""
        return f"goroutine {self.id} [{self.state}{(', low priority', '', ', high priority')[self.priority]}{name}]"


def is_in_system_call(thread: Any) -> bool:
    """Whether the thread was blocked in the kernel when the process stopped."""
    selected_thread, selected_frame = gdb.selected_thread(), gdb.selected_frame()
    thread.switch()
    try:
        frame = gdb.newest_frame()
        if "aarch64" in frame.architecture().name():  # The kernel has moved pc back to the `svc` that it will restart.
            return number(int(frame.pc()), 4) == 0xD4000001
        return int(frame.read_register("orig_rax")) >= 0 and int(frame.read_register("rax")) in INTERRUPTED_CALL_RESULTS
    finally:
        selected_thread.switch()
        selected_frame.select()


class Runtime:
    """The scheduler's records at this moment."""

    def __init__(self) -> None:
        if gdb.selected_thread() is None:
            raise gdb.GdbError("The program is not running, and no core file is open.")
        self.facts = load_facts("weft_scheduler_facts")
        self.machines: dict[int, int] = {}
        if self.facts:  # Empty until the runtime has started.
            for machine in chain(number(self.facts["machines"]), self.facts["machine.next"]):
                self.machines[number(machine + self.facts["machine.current"])] = machine

    def records(self) -> dict[int, int]:
        """The address of each record that is in use, by id, in order."""
        facts = self.facts
        found = {}
        for arena in chain(number(facts["arenas"]), facts["arena.next"]) if facts else ():
            blank = number(arena + facts["arena.blank"])
            for unit in (unit for unit in range(1, facts["arena.units"]) if not blank >> unit & 1):
                start = arena + unit * facts["unit.size"]
                memory = read(start, facts["unit.size"])
                for offset in range(0, len(memory), facts["goroutine.size"]):
                    found[struct.unpack_from("<Q", memory, offset + facts["goroutine.id"])[0]] = start + offset
        found.pop(0, None)
        return dict(sorted(found.items()))

    def goroutine(self, record: int) -> Goroutine:
        facts = self.facts

        def field(name: str, size: int = WORD) -> int:
            return number(record + facts["goroutine." + name], size)

        priority, index = divmod(field("index_and_priority", 2), 1 << facts["goroutine.index_bits"])
        origin = record - index * facts["goroutine.size"] + facts["arena.origins"] + index * facts["origin.size"]
        name = c_string(number(field("extras") + facts["extras.name"])) if field("extras") else ""
        found = Goroutine(field("id"), "runnable", name, number(origin + facts["origin.site"]),
                          number(origin + facts["origin.parent"]))
        found.priority = priority
        waiting = field("stamp", 1) & facts["stamp.waiting"] != 0
        context = field("context")
        if field("stack") == 0:
            found.places = [field("run") + 1]
        elif context & 1:
            links = chain(context - 1, facts["await.caller"])
            found.places = [number(link + facts["await.place"]) for link in links]
        elif context != 0:
            found.context = context
        elif machine := self.machines.get(record):
            thread_id = number(machine + facts["machine.thread"], 4)
            found.thread = next((one for one in gdb.selected_inferior().threads() if one.ptid[1] == thread_id), None)
            suspend_reason = number(machine + facts["machine.suspend_reason"], 1)
            waiting = suspend_reason == facts["suspend_reason.wait"]
            if number(machine + facts["machine.in_call"], 1):
                found.state = "syscall"
            elif suspend_reason == facts["suspend_reason.no_processor"]:
                is_preempted = number(machine + facts["machine.state"], 1) == facts["machine_state.preempted"]
                found.state = "preempted" if is_preempted else "runnable"
            else:
                found.state = "syscall" if found.thread is not None and is_in_system_call(found.thread) else "running"
        if waiting:
            found.state = c_string(number(facts["wait_reasons"] + WORD * field("reason", 1)))
        return found


# The stubs that come with mypy lack these two.
Unwinder: Any = vars(gdb.unwinder)["Unwinder"]
frame_filters: dict[str, Any] = vars(gdb)["frame_filters"]


class Detour(Unwinder):  # type: ignore[misc]
    """Says that the caller of a thread's innermost frame is a parked goroutine, and hides that frame.

    Setting the registers would do for a live process, but those of a core file cannot be set. The goroutine seems to
    be inside the switch that suspended it, whose unwind table tells gdb where its other registers are.
    """

    @dataclasses.dataclass
    class FrameId:
        sp: Any
        pc: Any

    def __init__(self) -> None:
        super().__init__("weft")
        self.priority = 1000
        self.enabled = False
        self.host = (0, 0)
        self.target = (0, 0)
        self.first_level = 0

    def __call__(self, pending: Any) -> Any:
        pc, sp = pending.read_register("pc"), pending.read_register("sp")
        if (int(pc), int(sp)) != self.host:
            return None
        target_pc, target_sp = gdb.Value(self.target[0]).cast(pc.type), gdb.Value(self.target[1]).cast(sp.type)
        caller = pending.create_unwind_info(Detour.FrameId(target_sp, pc))
        caller.add_saved_register("pc", target_pc)
        caller.add_saved_register("sp", target_sp)
        return caller

    def filter(self, frames: Iterable[Any]) -> Iterator[Any]:
        return (frame for frame in frames if frame.inferior_frame().level() >= self.first_level)

    def begin(self, pc: int, sp: int) -> Any:
        """Returns the goroutine's innermost frame."""
        frame = gdb.newest_frame()
        self.host = (int(frame.read_register("pc")), int(frame.read_register("sp")))
        self.target = (pc, sp)
        self.enabled = True
        gdb.invalidate_cached_frames()
        frame = next(frame for frame in frames_from(gdb.newest_frame()) if frame.pc() == pc and frame.level() > 0)
        self.first_level = frame.level() + 1
        return frame

    def end(self, _event: Any = None) -> None:
        if self.enabled:
            self.enabled = False
            gdb.invalidate_cached_frames()


detour = Detour()


def frames_from(frame: Any) -> Iterator[Any]:
    while frame is not None:
        yield frame
        frame = frame.older()


@contextlib.contextmanager
def visiting(goroutine: Goroutine, runtime: Runtime) -> Iterator[Any]:
    """Makes the stack of a goroutine that has one gdb's, and selects the innermost frame that is the program's."""
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        if goroutine.thread is not None:
            goroutine.thread.switch()
            innermost = gdb.newest_frame()
        else:
            innermost = detour.begin(runtime.facts["context.pc"], goroutine.context)
        chosen = next(filter(is_programs, frames_from(innermost)), innermost)
        chosen.select()
        yield chosen
    finally:
        detour.end()
        if thread.is_valid() and thread.is_stopped():
            thread.switch()
            next(itertools.islice(frames_from(gdb.newest_frame()), level, None), gdb.newest_frame()).select()


def is_programs(frame: Any) -> bool:
    name, source = frame.name(), frame.find_sal().symtab
    if name is None or frame.type() == gdb.SIGTRAMP_FRAME or re.match(r"(\S+ )?(weft::|weft_|std::|__)", name):
        return False
    if re.search(r"/lib(c|stdc\+\+|gcc_s)\.so", gdb.solib_name(frame.pc()) or ""):
        return False
    return source is None or not re.search(r"include/(weft|c\+\+)/", source.filename)


def at_line(line: Any) -> str:
    return f" at {line.symtab.filename}:{line.line}" if line.symtab is not None else ""


def describe(return_address: int) -> str:
    """The function and line of a call, passing over those of weft's that are inlined there if gdb can."""
    pc = return_address - 1
    symbol = gdb.execute(f"info symbol {pc:#x}", to_string=True) or ""
    function = re.sub(r"( \+ \d+)? in section .*", "", symbol, flags=re.S) if " in section " in symbol else f"{pc:#x}"
    function = re.sub(r"\(.*\.Frame\*\).*", "", function)  # What GCC calls the body of a coroutine.
    line: Any = gdb.find_pc_line(pc)
    with contextlib.suppress(RuntimeError):  # No debug information.
        block: Any = gdb.block_for_pc(pc)
        while block is not None and line.symtab is not None and "include/weft/" in line.symtab.filename:
            if block.function is not None and block.superblock.superblock != block.global_block:
                line = block.function  # The symbol of an inlined function has the place of its call.
            block = block.superblock
    return function + at_line(line)


class InfoGoroutines(gdb.Command):
    """List the goroutines: id, state, name, and the innermost function of the program's.
Usage: info goroutines [ID...]
A star marks the one on the selected thread."""

    def __init__(self) -> None:
        super().__init__("info goroutines", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        runtime = Runtime()
        records = select_records(runtime, argument.split() or ["all"])
        if not records:
            gdb.write("No goroutines.\n")
        for goroutine in map(runtime.goroutine, records):
            where = describe(goroutine.places[0]) if goroutine.places else "stack unavailable"
            if goroutine.thread is not None or goroutine.context:
                with visiting(goroutine, runtime) as frame:
                    where = f"{frame.name()}{at_line(frame.find_sal())}"
            star = "*" if goroutine.thread == gdb.selected_thread() else " "
            gdb.write(f"{star} {goroutine.header()} {where}\n")


class GoroutineCommand(gdb.Command):
    """Run a command on the stack of a goroutine.
Usage: goroutine ID|all COMMAND
For example: goroutine 7 bt, goroutine 7 info locals, goroutine all bt 5.
The command starts in the innermost frame that is the program's. Afterwards the
thread and the frame that were selected are selected again."""

    def __init__(self) -> None:
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        words = argument.split(maxsplit=1)
        if len(words) != 2:
            raise gdb.GdbError("Usage: goroutine ID|all COMMAND")
        runtime = Runtime()
        records = select_records(runtime, words[:1])
        is_backtrace = words[1].split()[0] in ("bt", "backtrace", "where")
        for goroutine in map(runtime.goroutine, records):
            if is_backtrace or len(records) > 1:
                gdb.write(f"{goroutine.header()}:\n")
            try:
                self._apply(words[1], is_backtrace, goroutine, runtime)
            except gdb.error as error:
                if len(records) == 1:
                    raise gdb.GdbError(str(error)) from None
                gdb.write(f"{error}\n")
            if is_backtrace and goroutine.created_at:
                parent = f" in goroutine {goroutine.parent}" if goroutine.parent else ""
                gdb.write(f"created by {describe(goroutine.created_at)}{parent}\n")
            if len(records) > 1:
                gdb.write("\n")

    @staticmethod
    def _apply(command: str, is_backtrace: bool, goroutine: Goroutine, runtime: Runtime) -> None:
        if goroutine.thread is not None or goroutine.context:
            with visiting(goroutine, runtime):
                gdb.execute(command)
        elif is_backtrace and goroutine.places:
            for level, place in enumerate(goroutine.places):
                gdb.write(f"#{level:<2} {describe(place)}\n")
        else:
            raise gdb.error("It has no stack: it is a task that waits, has not started, or is being switched.")


def select_records(runtime: Runtime, words: list[str]) -> list[int]:
    records = runtime.records()
    if [word.lower() for word in words] == ["all"]:
        return list(records.values())
    for word in words:
        if not word.isdecimal() or int(word) not in records:
            raise gdb.GdbError(f"No goroutine {word}; `info goroutines` lists them.")
    return [records[int(word)] for word in words]


class WholeCore(gdb.Command):
    """Save a core file that has the goroutines in it.
Usage: weft-gcore FILE
`gcore` gives up on a mapping at its first guard region, and stacks have those
from Linux 6.13 on. This runs `gcore`, and then fills in what it has left out."""

    def __init__(self) -> None:
        super().__init__("weft-gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        path = os.path.expanduser(argument.strip())
        if not path:
            raise gdb.GdbError("Usage: weft-gcore FILE")
        try:
            gdb.execute(f"gcore {path}")
            with open(path, "r+b") as core:
                for offset, address, size in writable_segments(core):
                    for start, memory in readable_parts(address, size):
                        if memory.strip(b"\0"):
                            core.seek(offset + start - address)
                            core.write(memory)
        except (gdb.error, OSError) as error:
            raise gdb.GdbError(str(error)) from None
        gdb.write("Filled in the memory that lies beyond guard regions.\n")


def writable_segments(core: BinaryIO) -> list[tuple[int, int, int]]:
    """The offset, address and size of each in an ELF file."""
    loadable, writable = 1, 2
    table, entry_size, count = struct.unpack("<32xQ14xHH", core.read(58))
    core.seek(table)
    entries = (struct.unpack_from("<IIQQ8xQ", core.read(entry_size)) for _ in range(count))
    return [(at, address, size) for kind, flags, at, address, size in entries if kind == loadable and flags & writable]


def find_populated_ranges(address: int, size: int) -> Iterator[tuple[int, int]]:
    """Ranges that may hold data. Most of a stack was never touched, which a local process's page map shows."""
    inferior = gdb.selected_inferior()
    page = os.sysconf("SC_PAGE_SIZE")
    page_count = size // page
    if getattr(inferior, "connection").type == "native":  # The type stubs lack this attribute.
        with open(f"/proc/{inferior.pid}/pagemap", "rb") as page_map:
            page_map.seek(address // page * 8)
            flags = page_map.read(page_count * 8)[7::8]
    else:
        flags = b"\xff" * page_count
    for run in re.finditer(rb"[\x40-\xff]{1,256}", flags):  # The top two bits mean present and swapped.
        yield address + run.start() * page, address + run.end() * page


def readable_parts(address: int, size: int) -> Iterator[tuple[int, bytes]]:
    page = 4096
    for piece, end in find_populated_ranges(address, size):
        try:
            yield piece, read(piece, end - piece)
        except gdb.MemoryError:
            for start in range(piece, end, page):
                with contextlib.suppress(gdb.MemoryError):
                    yield start, read(start, page)


class ChannelPrinter:
    """Such as `chan<int> len 2, cap 4, closed = {7, 8}`, with the oldest value first."""

    def __init__(self, handle: Any) -> None:
        kind = handle.type.strip_typedefs()
        self.element = kind.template_argument(0)
        self.title = f"{('chan', 'sender', 'receiver')[int(kind.template_argument(1))]}<{self.element}>"
        self.core = int(handle["core_"]["object_"])
        self.facts = load_facts("weft_channel_facts") if self.core else {}

    def _field(self, name: str) -> int:
        return number(self.core + self.facts[name])

    def _length(self) -> int:
        return self._field("state") >> self.facts["count.shift"] & self.facts["count.mask"]

    def to_string(self) -> str:
        if self.core == 0:
            return f"{self.title} nil"
        parts = [f"{self.title} len {self._length()}", f"cap {self._field('capacity')}"]
        if self._field("state") & self.facts["closed"]:
            parts.append("closed")
        for queue, verb in (("senders", "send"), ("receivers", "receive")):
            if count := sum(1 for _ in chain(self._field(queue), self.facts["node.next"])):
                parts.append(f"{count} waiting to {verb}")
        return ", ".join(parts)

    def children(self) -> Iterator[tuple[str, Any]]:
        if self.core != 0 and self.element.strip_typedefs().code != gdb.TYPE_CODE_VOID:
            slots = gdb.Value(self._field("buffer")).cast(self.element.pointer())
            for index in range(min(self._length(), self._field("capacity"))):
                yield f"[{index}]", slots[(self._field("head") + index) % self._field("capacity")]

    @staticmethod
    def display_hint() -> str:
        return "array"


class ManagedPointerPrinter:
    """Shows the address without its tag. It does not follow it, since managed objects form cycles."""

    def __init__(self, pointer: Any) -> None:
        self.pointer = pointer

    def to_string(self) -> str:
        target = self.pointer.type.strip_typedefs().template_argument(0)
        return f"gc::ptr<{target}> {int(managed_address(self.pointer)):#x}"


def managed_address(pointer: Any) -> Any:
    target = pointer.type.strip_typedefs().template_argument(0).strip_typedefs()
    element = target.target() if target.code == gdb.TYPE_CODE_ARRAY else target
    return gdb.Value(int(pointer["slot_"]) & (1 << 48) - 1).cast(element.pointer())


class ManagedAddress(gdb.Function):
    """$gc(POINTER) is the raw pointer in a gc::ptr: print *$gc(node), print $gc($gc(node)->next)->label."""

    def __init__(self) -> None:
        super().__init__("gc")

    def invoke(self, *arguments: Any) -> Any:
        if len(arguments) != 1:
            raise gdb.GdbError("$gc takes one weft::gc::ptr.")
        pointer = arguments[0]
        if pointer.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            pointer = pointer.referenced_value()
        if not (pointer.type.strip_typedefs().tag or "").startswith("weft::gc::ptr<"):
            raise gdb.GdbError(f"$gc takes a weft::gc::ptr, not {pointer.type}.")
        return managed_address(pointer)


def register() -> None:
    printers = gdb.printing.RegexpCollectionPrettyPrinter("weft")
    printers.add_printer("chan", r"^weft::basic_chan<.*>$", ChannelPrinter)
    printers.add_printer("gc::ptr", r"^weft::gc::ptr<.*>$", ManagedPointerPrinter)
    gdb.printing.register_pretty_printer(None, printers, replace=True)
    gdb.unwinder.register_unwinder(None, detour, replace=True)
    frame_filters[detour.name] = detour
    gdb.events.cont.connect(detour.end)
    InfoGoroutines()
    GoroutineCommand()
    ManagedAddress()
    WholeCore()


register()
