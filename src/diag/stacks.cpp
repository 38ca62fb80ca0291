#include "weft/diag/stacks.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/crash.hpp"
#include "sched/scheduler.hpp"
#include "traceback/traceback.hpp"
#include "weft/os/file.hpp"

namespace weft::diag {
namespace {

enum class internals : bool { hidden, shown };

std::vector<frame> frames_of(std::span<const std::uintptr_t> pcs, internals wanted, std::size_t skip) {
  std::vector<frame> frames;
  auto resolve = [&] {
    detail::symbolizer symbols;
    for (const std::uintptr_t pc : pcs) {
      const detail::code_location& location = symbols.locate(pc);
      for (const detail::source_frame& one : location.frames) {
        if (!location.segment || (one.internal && wanted == internals::hidden)) {
          continue;
        }
        if (skip != 0) {
          --skip;
        } else {
          frames.push_back({pc, std::string(one.function), std::string(one.file), one.line, one.inlined});
        }
      }
    }
  };
  detail::with_room_for_symbols(detail::callback(resolve));
  return frames;
}

}  // namespace

std::string stack() { return detail::own_traceback(); }

std::string all_stacks() {
  const bool shows_services = detail::current_traceback_level() >= detail::traceback_level::system;
  return detail::tracebacks([=](const detail::goroutine_view& view) { return shows_services || !view.is_service; });
}

[[gnu::noinline]] std::vector<frame> callers(std::size_t skip) {
  detail::call_stack own;
  detail::capture_stack_from(detail::platform::caller_registers(), own, detail::stack_extent::innermost);
  return frames_of(own.frames(), internals::hidden, skip);
}

std::vector<frame> frames_at(std::uintptr_t pc) { return frames_of({&pc, 1}, internals::shown, 0); }

result<void> set_traceback(std::string_view level) {
  const std::optional<detail::traceback_level> parsed = detail::parse_traceback_level(level);
  if (!parsed) {
    return error(std::errc::invalid_argument,
                 "unknown traceback level \"" + std::string(level) + "\"; use none, single, all, system or crash");
  }
  detail::set_traceback_level(*parsed);
  return {};
}

result<void> set_crash_output(const os::file& output) {
  if (!output) {
    detail::replace_crash_output(-1);
    return {};
  }
  const int flags = ::fcntl(output.native_handle(), F_GETFL);
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
    return error(std::errc::bad_file_descriptor, "set crash output " + output.name() + ": not open for writing");
  }
  const int duplicate = ::fcntl(output.native_handle(), F_DUPFD_CLOEXEC, 3);
  if (duplicate < 0) {
    const std::error_code code(errno, std::generic_category());
    return error(code, "set crash output " + output.name() + ": " + code.message());
  }
  detail::ensure_started();  // Which installs the handlers that report a crash.
  detail::replace_crash_output(duplicate);
  return {};
}

}  // namespace weft::diag
