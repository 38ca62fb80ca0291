#include "traceback/traceback.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "weft/sched/stack.hpp"

namespace weft::detail {
namespace {

constinit std::atomic<traceback_level> requested_level{traceback_level::none};

std::string_view function_of(const source_frame& frame) noexcept {
  return frame.function.empty() ? "??" : frame.function;
}

template <std::invocable<traceback_writer&, text_buffer&> Write>
std::string traceback_text(Write write) {
  std::string text;
  auto body = [&] {
    std::array<char, 4096> room;
    text_buffer out(room, append_to_string, &text);
    traceback_writer writer(out, current_traceback_level() >= traceback_level::system);
    write(writer, out);
    out.flush();
  };
  with_room_for_symbols(callback(body));
  return text;
}

}  // namespace

std::optional<traceback_level> parse_traceback_level(std::string_view text) noexcept {
  constexpr std::array<std::string_view, 5> names{"none", "single", "all", "system", "crash"};
  constexpr std::array<std::string_view, 5> synonyms{"0", "", "1", "2", "crash"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (same_but_for_case(trim(text), names[i]) || trim(text) == synonyms[i]) {
      return static_cast<traceback_level>(i);
    }
  }
  return std::nullopt;
}

traceback_level current_traceback_level() noexcept {
  static const traceback_level least =
      parse_traceback_level(environment("GOTRACEBACK")).value_or(traceback_level::single);
  return std::max(least, requested_level.load(std::memory_order_relaxed));
}

void set_traceback_level(traceback_level level) noexcept { requested_level.store(level, std::memory_order_relaxed); }

void traceback_writer::write_header(const goroutine_view& view) {
  out_ << "goroutine " << view.id;
  if (current_traceback_level() >= traceback_level::system) {
    out_ << " gp=" << hex{reinterpret_cast<std::uintptr_t>(view.record)} << " m=";
    if (view.thread != nullptr) {
      out_ << static_cast<int>(view.thread->thread.load(std::memory_order_relaxed))
           << " mp=" << hex{reinterpret_cast<std::uintptr_t>(view.thread)};
    } else {
      out_ << "nil";
    }
  }
  out_ << " [" << view.state_name() << (view.waits_durably ? " (durable)" : "");
  if (const auto minutes = std::chrono::floor<std::chrono::minutes>(view.waited).count(); minutes > 0) {
    out_ << ", " << minutes << " minutes";
  }
  out_ << (view.locked_to_thread ? ", locked to thread" : "") << get_priority_suffix(view.level);
  if (view.bubble != 0) {
    out_ << ", synctest bubble " << view.bubble;
  }
  if (!view.name().empty()) {
    out_ << ", name \"" << escaped{view.name()} << "\"";
  }
  std::string_view separator = " labels:{\"";
  for_each_label(view.labels.get_text(), [&](std::string_view key, std::string_view value) {
    out_ << std::exchange(separator, ", \"") << escaped{key} << "\": \"" << escaped{value} << "\"";
  });
  out_ << (view.labels.get_text().empty() ? "]:\n" : "}]:\n");
}

void traceback_writer::write_place(const code_location& location, const source_frame& frame) {
  out_ << "\t" << escaped{frame.file.empty() ? "?" : frame.file} << ":" << frame.line;
  if (!frame.inlined && location.symbol_start != 0) {
    out_ << " +" << hex{location.pc - location.symbol_start};
  }
  // What addr2line takes: the call itself, and not the instruction after it.
  if (frame.file.empty() && location.segment) {
    out_ << " (" << escaped{location.segment->path} << "+" << hex{location.pc - 1 - location.segment->bias} << ")";
  } else if (frame.file.empty()) {
    out_ << " pc=" << hex{location.pc - 1};
  }
  out_ << "\n";
}

void traceback_writer::write_stack(const call_stack& stack) {
  constexpr std::size_t shown_at_each_end = 50;
  const bool shows_all = shows_internals_ || !symbols_.has_users_frame(stack.frames());
  const auto for_each_shown = [&](std::span<const std::uintptr_t> pcs, auto visit) {
    for (const std::uintptr_t pc : pcs) {
      const code_location& location = symbols_.locate(pc);
      for (const source_frame& frame : location.frames) {
        if (shows_all || !frame.internal) {
          visit(location, frame);
        }
      }
    }
  };
  const auto count = [&](std::span<const std::uintptr_t> pcs) {
    std::size_t frames = 0;
    for_each_shown(pcs, [&](const code_location& /*location*/, const source_frame& /*frame*/) { ++frames; });
    return frames;
  };
  const std::size_t total = count(stack.frames());
  std::size_t gap_start = shown_at_each_end;
  std::size_t gap_end = total - std::min(total, shown_at_each_end);
  if (stack.elided != 0) {
    const std::size_t inner = count(stack.frames().first(call_stack::capacity / 2));
    gap_start = std::min(gap_start, inner);
    gap_end = std::max(gap_end, inner);
  }
  gap_end = std::max(gap_start, gap_end);

  std::size_t index = 0;
  for_each_shown(stack.frames(), [&](const code_location& location, const source_frame& frame) {
    if (const std::size_t elided = gap_end - gap_start + stack.elided; index == gap_start && elided != 0) {
      out_ << "..." << elided << " frames elided...\n";
    }
    if (index < gap_start || index >= gap_end) {
      out_ << function_of(frame)
           << (frame.inlined              ? "(...)"
               : frame.parameters.empty() ? "()"
                                          : frame.parameters)
           << "\n";
      write_place(location, frame);
    }
    ++index;
  });
}

void traceback_writer::write_origin(const goroutine_origin& origin) {
  const code_location& location = symbols_.locate(reinterpret_cast<std::uintptr_t>(origin.site));
  const auto users = std::ranges::find(location.frames, false, &source_frame::internal);
  const source_frame& creator = users != location.frames.end() ? *users : location.frames.back();
  out_ << "created by " << function_of(creator);
  if (origin.parent != 0) {
    out_ << " in goroutine " << origin.parent;
  }
  out_ << "\n";
  write_place(location, creator);
}

void traceback_writer::write(const goroutine_view& view) {
  write_header(view);
  if (view.stack.size != 0) {
    write_stack(view.stack);
  } else {
    out_ << "\tgoroutine running on other thread; stack unavailable\n";
  }
  if (view.origin.site != nullptr) {
    write_origin(view.origin);
  }
}

void with_room_for_symbols(callback body) {
  if (stack_remaining() >= symbolizer_stack) {
    body();
  } else {
    call_on_segment(symbolizer_stack, body);
  }
}

std::string tracebacks(const std::function<bool(const goroutine_view&)>& wanted) {
  return traceback_text([&](traceback_writer& writer, text_buffer& out) {
    scratch_memory memory;
    const std::span<const goroutine*> all = list_goroutines(memory);
    if (all.data() == nullptr) {
      throw std::bad_alloc();
    }
    if (const machine* const m = this_machine()) {
      const auto own = std::ranges::find(all, m->current);
      std::rotate(all.begin(), own, own == all.end() ? own : own + 1);
    }
    inspector glance(inspection::states);
    inspector study(inspection::traceback);
    goroutine_view view;
    std::string_view separator;
    for (const goroutine* const g : all) {
      if (glance.look_at(*g, view) && wanted(view) && study.look_at(*g, view)) {
        out << std::exchange(separator, "\n");
        writer.write(view);
      }
    }
  });
}

std::string traceback_of_throw(const std::exception_ptr& exception) {
  const auto* const site = static_cast<const throw_site*>(platform::note_of(exception));
  return site == nullptr
             ? std::string()
             : traceback_text([&](traceback_writer& writer, text_buffer& /*out*/) { writer.write(site->thrower); });
}

std::string own_traceback() {
  return traceback_text([](traceback_writer& writer, text_buffer& /*out*/) {
    goroutine_view view;
    view_caller(view);
    capture_stack(view.stack, stack_extent::both_ends);
    writer.write(view);
  });
}

}  // namespace weft::detail
