// Turns the events that threads have recorded into tracks:
//   - A P has a slice for as long as its thread has a goroutine, and an arrow leads there from the `go` or the wake.
//   - A thread has its blocking calls, and what it does with no P or no goroutine.
//   - A goroutine gets a track with its first region or message, and from then on that shows its waits too.
//   - Each phase of the collector has one.
//
// A trace begins in the middle of things and may have gaps, so any event may come without the one that led to it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "diag/perfetto.hpp"
#include "events/trace_log.hpp"
#include "unwind/symbols.hpp"

namespace weft::detail {

/// Its members need the stack of a `symbolizer`.
class timeline : immovable {
 public:
  /// Events come in the order of time.
  void add(time_point time, platform::thread_id id, const trace_event& event, std::string_view text);

  /// Whether a thread has been seen to change its goroutine.
  [[nodiscard]] bool knows(platform::thread_id thread) const;

  /// Ends every slice.
  void finish(time_point time);

  [[nodiscard]] std::string& bytes() noexcept { return out_.bytes(); }

 private:
  struct lane {
    track_id track = track_id::none;
    int depth = 0;  ///< Slices that have begun and not ended.
  };

  struct thread_lane : lane {
    platform::thread_id id{};
    int processor = -1;
    bool known = false;
    std::uint64_t goroutine = 0;
    std::uintptr_t function = 0;
    std::string name;  ///< Of the goroutine.
  };

  struct processor_lane : lane {
    thread_lane* holder = nullptr;
  };

  struct goroutine_lane : lane {
    bool shows_state = false;  ///< Its innermost slice is a wait.
  };

  struct function_label {
    std::string_view text;
    name_id id;
  };

  void begin(lane& where, track_event event);
  void end(lane& where, std::string_view state = {});
  void end_all(lane& where);

  [[nodiscard]] track_id group(track_id& made, std::string_view name);
  [[nodiscard]] lane& own_lane(thread_lane& thread);
  [[nodiscard]] processor_lane& processor_at(int index);
  [[nodiscard]] lane& user_lane(thread_lane& thread, std::uint64_t goroutine);
  [[nodiscard]] lane& phase_lane(std::string_view name);
  [[nodiscard]] const function_label& label_of(std::uintptr_t function);

  void seat(thread_lane& thread, int processor);
  void unseat(processor_lane& seat);
  void show_running(thread_lane& thread, std::uint64_t arrow);
  void prepare_resume(thread_lane& thread, const trace_event& event, std::string_view name);
  void put_down(thread_lane& thread, std::string_view state);
  void make_runnable(thread_lane& thread, const trace_event& event);
  void show_state(std::uint64_t goroutine, std::string_view state);
  void forget_goroutine(std::uint64_t goroutine);
  void show_gap(thread_lane& thread, std::uint64_t events);

  perfetto_writer out_;
  symbolizer symbols_;
  time_point time_;
  track_id processor_group_{}, thread_group_{}, goroutine_group_{}, phase_group_{};
  name_id go_name_ = out_.add_name("go");
  name_id wake_name_ = out_.add_name("wake");
  std::unordered_map<platform::thread_id, thread_lane> threads_;
  std::map<int, processor_lane> processors_;
  std::unordered_map<std::uint64_t, goroutine_lane> goroutines_;
  std::map<std::string, lane, std::less<>> phases_;
  std::unordered_map<std::uintptr_t, function_label> functions_;
  std::unordered_map<std::uint64_t, std::uint64_t> arrows_;  ///< To the goroutines that are runnable.
  std::uint64_t last_arrow_ = 0;
};

}  // namespace weft::detail
