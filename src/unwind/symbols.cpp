#include "unwind/symbols.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <new>

#include "base/sanitizer.hpp"
#include "platform/crash_signals.hpp"
#include "unwind/debug_info.hpp"
#include "unwind/names.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t longest_name = std::size_t{32} << 10U;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) noexcept {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) noexcept {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.contains(part); });
}

bool is_internal_name(std::string_view name) noexcept {
  if (name.starts_with("_Z")) {  // The demangler rejects some names that Clang gives constrained templates.
    const std::string_view scope = name.substr(std::min(name.find_first_not_of("_ZNKRO"), name.size()));
    return starts_with_any(scope,
                           {"4weft", "St3__18__invoke", "St3__16invoke", "St8__invoke", "St13__invoke", "St6invoke"});
  }
  return starts_with_any(name, {"weft::", "weft_", "std::__invoke", "std::invoke<", "__cxa_", "_Unwind_", "__gxx_",
                                "__cxxabiv1::", "std::terminate", "std::rethrow_exception", "__clang_call_terminate",
                                "__libc_start", "operator new", "__tsan", "__sanitizer::"});
}

bool is_plumbing_file(std::string_view file) noexcept {
  return file.ends_with("/functional") || contains_any(file, {"/bits/invoke.h", "/bits/std_function.h"});
}

/// For an inlined function: GCC does not say which namespace it is in, if it has no linkage. Any other is known by its
/// name, and after link-time optimisation its file may be that of code which was inlined without debug information.
bool is_own_file(std::string_view file, const source_frame& host) noexcept {
  constexpr std::string_view own = __FILE__;
  constexpr std::string_view sources = own.substr(0, own.size() - std::string_view("unwind/symbols.cpp").size());
  // Under -ffile-prefix-map the program's files may begin with "./src/" as well.
  const bool is_unambiguous = sources.starts_with('/') || (host.internal && host.file.starts_with(sources));
  return (sources.size() > 1 && file.starts_with(sources) && is_unambiguous) || contains_any(file, {"include/weft/"});
}

/// With its own copies of the views, since the module may be unloaded at any time.
std::optional<platform::code_segment> copy_code_segment(std::uintptr_t address, scratch_memory& memory) noexcept {
  std::optional<platform::code_segment> copied;
  auto copy = [&] {
    if (std::optional<platform::code_segment> segment = platform::find_code(address)) {
      const std::span<unsigned char> build_id = memory.take<unsigned char>(segment->build_id.size());
      std::copy_n(segment->build_id.begin(), build_id.size(), build_id.begin());
      segment->build_id = build_id;
      segment->path = memory.copy(segment->path);
      copied = segment;
    }
  };
  platform::survive_faults(callback(copy));
  return copied;
}

constexpr std::array<source_frame, 1> unknown_frames{};

}  // namespace

struct symbolizer::known_location : code_location {
  known_location* next = nullptr;
};

symbolizer::symbolizer() noexcept
    : known_(memory_.take<known_location*>(std::size_t{1} << 14U)),
      symbol_room_(memory_.take<char>(longest_name)),
      name_room_(memory_.take<char>(longest_name)) {}

const code_location& symbolizer::locate(std::uintptr_t pc) noexcept {
  static constexpr code_location unknown{.frames = unknown_frames, .symbol = {}, .segment = {}};
  if (known_.empty()) {
    return unknown;
  }
  known_location*& chain = known_[(pc ^ pc >> 14U) % known_.size()];
  for (const known_location* one = chain; one != nullptr; one = one->next) {
    if (one->pc == pc) {
      return *one;
    }
  }
  const std::span<known_location> place = memory_.take<known_location>(1);
  if (place.empty()) {
    return unknown;
  }
  chain = ::new (place.data()) known_location{unknown, chain};
  chain->pc = pc;
  const race_blind blind;  // ThreadSanitizer would see the copies that libbacktrace makes, but not its atomics.
  resolve(*chain);
  return *chain;
}

bool symbolizer::has_users_frame(std::span<const std::uintptr_t> stack) noexcept {
  return std::ranges::any_of(
      stack, [this](std::uintptr_t pc) { return !std::ranges::all_of(locate(pc).frames, &source_frame::internal); });
}

void symbolizer::set_name(source_frame& frame, std::string_view demangled) noexcept {
  const function_name tidy = tidy_name(demangled, memory_.take<char>(demangled.size()));
  frame.function = tidy.name;
  frame.parameters = tidy.parameters;
}

void symbolizer::resolve(code_location& location) noexcept {
  const std::uintptr_t address = location.pc - 1;
  location.segment = copy_code_segment(address, memory_);
  if (!location.segment) {
    return;
  }
  const debug_info raw = read_debug_info(*location.segment, address);
  const std::span<source_frame> frames = memory_.take<source_frame>(std::max<std::size_t>(raw.size, 1));
  if (frames.empty()) {
    return;
  }
  location.frames = frames;
  location.symbol = raw.symbol != nullptr ? raw.symbol : "";
  location.symbol_start = raw.symbol_start;
  const std::string_view outermost = raw.symbol != nullptr ? demangle(raw.symbol, symbol_room_) : "";
  // The compiler inlines a goroutine's lambda into weft's function that calls it. Only that one's name tells which.
  std::string_view lambda = find_users_lambda(outermost);

  for (std::size_t i = frames.size(); i-- > 0;) {
    const auto [file, function, line] = raw.frames[i];
    source_frame& frame = frames[i];
    frame.file = file != nullptr ? file : "";
    frame.line = line;
    frame.inlined = i + 1 < frames.size();
    const bool has_own_name = function != nullptr && (frame.inlined || outermost.empty());
    set_name(frame, has_own_name ? demangle(function, name_room_) : frame.inlined ? "" : outermost);
    // With -gsplit-dwarf there are lines but no functions, so the file may be that of any inlined code.
    const bool has_function_info = function != nullptr;
    frame.internal = is_internal_name(frame.function) || (has_function_info && is_plumbing_file(frame.file)) ||
                     (frame.inlined && is_own_file(frame.file, frames.back())) ||
                     (frame.function.empty() && contains_any(location.segment->path, {"/libstdc++", "/libgcc_s"}));
    if (!frame.inlined && !lambda.empty() &&
        starts_with_any(frame.function, {"weft::detail::run_closure<", "weft::detail::callback::callback<",
                                         "weft::detail::task_closure<"})) {
      set_name(frame, lambda);
      frame.internal = has_function_info;  // The lambda then has a frame of its own.
    } else if (frame.function.starts_with("operator()") && !frame.internal) {
      set_name(frame, frames.back().internal && !lambda.empty() ? std::exchange(lambda, {}) : "{lambda}");
    }
  }
}

}  // namespace weft::detail
