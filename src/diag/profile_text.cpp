#include <algorithm>
#include <functional>

#include "diag/profile_format.hpp"
#include "traceback/traceback.hpp"

namespace weft::detail {
namespace {

using sample_values = decltype(profile_sample::values);

/// What is in use comes first.
void write_heap_values(text_buffer& out, const sample_values& values) {
  out << values[2] << ": " << values[3] << " [" << values[0] << ": " << values[1] << "]";
}

void write_profile_heading(text_buffer& out, std::string_view name, const profile_data& profile) {
  sample_values total{};
  for (const profile_sample& sample : profile.samples) {
    std::ranges::transform(total, sample.values, total.begin(), std::plus());
  }
  switch (profile.style) {
    case profile_style::count:
      out << name << " profile: total " << total[0] << "\n";
      break;
    case profile_style::contention:
      // Its values are nanoseconds, and scaled already.
      out << "--- " << (name == "mutex" ? name : "contention") << ":\ncycles/second=1000000000\n";
      break;
    case profile_style::heap:
      out << "heap profile: ";
      write_heap_values(out, total);
      out << " @ heap/" << 2 * profile.period << "\n";
      break;
  }
}

void write_sample_heading(text_buffer& out, profile_style style, const profile_sample& sample) {
  if (style == profile_style::heap) {
    write_heap_values(out, sample.values);
  } else if (style == profile_style::contention) {
    out << sample.values[1] << " " << sample.values[0];
  } else {
    out << sample.values[0];
  }
  out << " @";
  for (const std::uintptr_t pc : sample.stack) {
    out << " " << hex{pc};
  }
  out << (sample.stack.empty() ? " 0x0\n" : "\n");
  std::string_view before = "# labels: {\"";
  for (const auto& [key, text] : sample.labels) {
    out << std::exchange(before, ", \"") << escaped{key} << "\":\"" << escaped{text} << "\"";
  }
  out << (sample.labels.empty() ? "" : "}\n");
}

void write_sample_frames(text_buffer& out, symbolizer& symbols, const profile_sample& sample, bool shows_internals) {
  shows_internals = shows_internals || !symbols.has_users_frame(sample.stack);
  for (const std::uintptr_t pc : sample.stack) {
    const code_location& location = symbols.locate(pc);
    for (const source_frame& frame : location.frames) {
      if (frame.function.empty()) {
        out << "#\t" << hex{pc - 1} << "\n";
      } else if (shows_internals || !frame.internal) {
        const std::uintptr_t offset = location.symbol_start != 0 ? pc - 1 - location.symbol_start : 0;
        out << "#\t" << hex{pc - 1} << "\t" << frame.function << "+" << hex{offset} << "\t"
            << escaped{frame.file.empty() ? "?" : frame.file} << ":" << frame.line << "\n";
      }
    }
  }
}

}  // namespace

std::string profile_text(std::string_view name, profile_data profile) {
  const std::size_t weight = profile.types.size() - 1;
  std::ranges::sort(profile.samples, std::greater(), [=](const profile_sample& one) { return one.values[weight]; });
  std::string text;
  auto write = [&] {
    std::array<char, 4096> room;
    text_buffer out(room, append_to_string, &text);
    symbolizer symbols;
    write_profile_heading(out, name, profile);
    for (const profile_sample& sample : profile.samples) {
      write_sample_heading(out, profile.style, sample);
      write_sample_frames(out, symbols, sample, profile.shows_internals);
      out << "\n";
    }
    out.flush();
  };
  with_room_for_symbols(callback(write));
  return text;
}

}  // namespace weft::detail
