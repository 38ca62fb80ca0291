#include "diag/timeline.hpp"

#include <algorithm>
#include <format>

#include "traceback/inspect.hpp"

namespace weft::detail {

void timeline::begin(lane& where, track_event event) {
  event.track = where.track;
  out_.add(time_, event);
  where.depth += event.type == track_event::kind::begin ? 1 : 0;
}

void timeline::end(lane& where, std::string_view state) {
  if (where.depth > 0) {
    --where.depth;
    out_.add(time_, {.type = track_event::kind::end, .track = where.track, .state = state});
  }
}

void timeline::end_all(lane& where) {
  while (where.depth > 0) {
    end(where);
  }
}

track_id timeline::group(track_id& made, std::string_view name) {
  if (made == track_id::none) {
    made = out_.add_track(name);
  }
  return made;
}

timeline::lane& timeline::own_lane(thread_lane& thread) {
  if (thread.track == track_id::none) {
    thread.track =
        out_.add_track(std::format("thread {}", static_cast<int>(thread.id)), group(thread_group_, "Threads"));
  }
  return thread;
}

timeline::processor_lane& timeline::processor_at(int index) {
  processor_lane& found = processors_[index];
  if (found.track == track_id::none) {
    found.track = out_.add_track(std::string("P").append(std::to_string(index)), group(processor_group_, "Procs"));
  }
  return found;
}

timeline::lane& timeline::user_lane(thread_lane& thread, std::uint64_t goroutine) {
  if (goroutine == 0) {
    return own_lane(thread);
  }
  goroutine_lane& found = goroutines_[goroutine];
  if (found.track == track_id::none) {
    std::string name = std::format("goroutine {}", goroutine);
    if (thread.goroutine == goroutine) {
      name.append(" ").append(thread.name.empty() ? label_of(thread.function).text : thread.name);
    }
    found.track = out_.add_track(name, group(goroutine_group_, "Goroutines"));
  }
  return found;
}

timeline::lane& timeline::phase_lane(std::string_view name) {
  lane& found = phases_[std::string(name)];
  if (found.track == track_id::none) {
    found.track = out_.add_track(name, group(phase_group_, "Collector"));
  }
  return found;
}

const timeline::function_label& timeline::label_of(std::uintptr_t function) {
  const auto [known, is_new] = functions_.try_emplace(function);
  if (is_new) {
    const std::string_view name = symbols_.locate(function + 1).frames.back().function;
    const bool is_run = name == "weft::detail::run_closure<weft::detail::callback>";
    known->second.text = name.empty() ? "goroutine" : is_run ? "weft::run" : name;
    known->second.id = out_.add_name(known->second.text);
  }
  return known->second;
}

void timeline::unseat(processor_lane& seat) {
  end(seat, "lost its P");
  if (thread_lane* const holder = std::exchange(seat.holder, nullptr)) {
    holder->processor = -1;
  }
}

void timeline::seat(thread_lane& thread, int processor) {
  if (thread.processor >= 0) {
    unseat(processor_at(thread.processor));
  }
  if (processor >= 0) {
    processor_lane& taken = processor_at(processor);
    unseat(taken);
    taken.holder = &thread;
    thread.processor = processor;
  }
}

void timeline::show_running(thread_lane& thread, std::uint64_t arrow) {
  if (thread.goroutine != 0 && thread.processor >= 0) {
    begin(processor_at(thread.processor), {.type = track_event::kind::begin,
                                           .name = thread.name,
                                           .known_name = label_of(thread.function).id,
                                           .goroutine = thread.goroutine,
                                           .arrow_to = arrow});
  }
}

void timeline::prepare_resume(thread_lane& thread, const trace_event& event, std::string_view name) {
  put_down(thread, "runnable");
  if (thread.processor != event.processor) {
    seat(thread, event.processor);
  }
  thread.goroutine = event.goroutine;
  thread.function = event.argument;
  thread.name = name;
  if (const std::string_view suffix = get_priority_suffix(priority{event.priority_level}); !suffix.empty()) {
    thread.name = std::format("{}{}", name.empty() ? label_of(thread.function).text : name, suffix);
  }
  show_state(event.goroutine, {});
  const auto arrow = arrows_.extract(event.goroutine);
  show_running(thread, arrow ? arrow.mapped() : 0);
}

void timeline::put_down(thread_lane& thread, std::string_view state) {
  thread.known = true;
  if (const std::uint64_t goroutine = std::exchange(thread.goroutine, 0); goroutine != 0 && thread.processor >= 0) {
    end(processor_at(thread.processor), state);
  }
}

void timeline::make_runnable(thread_lane& thread, const trace_event& event) {
  arrows_[event.goroutine] = ++last_arrow_;
  begin(thread.processor >= 0 ? processor_at(thread.processor) : own_lane(thread),
        {.type = track_event::kind::instant,
         .known_name = event.kind == trace_kind::create ? go_name_ : wake_name_,
         .goroutine = event.goroutine,
         .arrow_from = last_arrow_});
  if (const auto found = goroutines_.find(event.goroutine); found != goroutines_.end() && found->second.shows_state) {
    show_state(event.goroutine, "runnable");
  }
}

void timeline::show_state(std::uint64_t goroutine, std::string_view state) {
  if (const auto found = goroutines_.find(goroutine); found != goroutines_.end()) {
    if (std::exchange(found->second.shows_state, !state.empty())) {
      end(found->second);
    }
    if (!state.empty()) {
      begin(found->second, {.type = track_event::kind::begin, .name = state});
    }
  }
}

void timeline::forget_goroutine(std::uint64_t goroutine) {
  if (auto gone = goroutines_.extract(goroutine)) {
    end_all(gone.mapped());
  }
}

void timeline::show_gap(thread_lane& thread, std::uint64_t events) {
  const std::string note = std::format("{} events lost", events);
  put_down(thread, note);
  end_all(thread);
  begin(own_lane(thread), {.type = track_event::kind::instant, .name = note});
  arrows_.clear();
  for (auto& [id, goroutine] : std::exchange(goroutines_, {})) {
    end_all(goroutine);
  }
}

void timeline::add(time_point time, platform::thread_id id, const trace_event& event, std::string_view text) {
  time_ = time;
  thread_lane& thread = threads_[id];
  thread.id = id;
  switch (event.kind) {
    case trace_kind::create:
    case trace_kind::wake:
      return make_runnable(thread, event);
    case trace_kind::run:
      return prepare_resume(thread, event, text);
    case trace_kind::park: {
      // A waker may have overtaken it.
      const std::string_view reason = name_of(static_cast<wait_reason>(event.argument));
      show_state(event.goroutine, arrows_.contains(event.goroutine) ? "runnable" : reason);
      return put_down(thread, reason);
    }
    case trace_kind::end:
      forget_goroutine(event.goroutine);
      return put_down(thread, "ended");
    case trace_kind::idle:
      return put_down(thread, "runnable");
    case trace_kind::grant: {
      thread_lane& taker = threads_[static_cast<platform::thread_id>(event.argument)];
      seat(taker, event.processor);
      return show_running(taker, 0);
    }
    case trace_kind::release:
      return unseat(processor_at(event.processor));
    case trace_kind::call_begin:
      show_state(event.goroutine, "blocking call");
      return begin(own_lane(thread),
                   {.type = track_event::kind::begin, .name = "blocking call", .goroutine = event.goroutine});
    case trace_kind::call_end:
      show_state(event.goroutine, {});
      return end(thread);
    case trace_kind::region_begin:
      show_state(event.goroutine, {});
      return begin(user_lane(thread, event.goroutine), {.type = track_event::kind::begin, .name = text});
    case trace_kind::region_end:
      show_state(event.goroutine, {});
      return end(user_lane(thread, event.goroutine));
    case trace_kind::message:
      return begin(user_lane(thread, event.goroutine), {.type = track_event::kind::instant, .name = text});
    case trace_kind::phase_begin:
      return begin(phase_lane(text), {.type = track_event::kind::begin, .name = text});
    case trace_kind::phase_end:
      return end(phase_lane(text));
    case trace_kind::lost:
      return show_gap(thread, event.argument);
  }
}

bool timeline::knows(platform::thread_id thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.known;
}

void timeline::finish(time_point time) {
  time_ = time;
  const auto end_each = [this](auto& lanes) {
    for (auto& [key, one] : lanes) {
      end_all(one);
    }
  };
  end_each(threads_);
  end_each(processors_);
  end_each(goroutines_);
  end_each(phases_);
}

}  // namespace weft::detail
