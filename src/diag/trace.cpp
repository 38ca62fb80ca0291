#include "weft/diag/trace.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "base/sanitizer.hpp"
#include "diag/output.hpp"
#include "diag/recorder_parts.hpp"
#include "diag/timeline.hpp"
#include "sched/observe.hpp"
#include "sched/scheduler.hpp"
#include "traceback/traceback.hpp"
#include "weft/sched/go.hpp"
#include "weft/sync/mutex.hpp"

namespace weft::detail {
namespace {

constinit std::atomic<bool> tracer_taken{false};
constinit std::atomic<bool> flight_recorder_taken{false};

/// Turns cycles into time, by two moments at which both were read.
class cycle_clock {
 public:
  void calibrate() noexcept {
    const reading latest = read_both();
    rate_ = static_cast<double>((latest.time - first_.time).count()) /
            static_cast<double>(std::max<std::uint64_t>(latest.cycles - first_.cycles, 1));
  }

  [[nodiscard]] time_point start() const noexcept { return first_.time; }
  [[nodiscard]] time_point time_of(std::uint64_t cycles) const noexcept {
    const auto elapsed = static_cast<double>(static_cast<std::int64_t>(cycles - first_.cycles));
    return first_.time + duration(static_cast<duration::rep>(elapsed * rate_));
  }

 private:
  struct reading {
    std::uint64_t cycles;
    time_point time;
  };

  /// The closest of a few tries, since the thread may be descheduled between the two.
  static reading read_both() noexcept {
    reading best{};
    std::uint64_t least_gap = ~std::uint64_t{0};
    for (int i = 0; i < 3; ++i) {
      const reading one{cycle_count(), real_now()};
      if (const std::uint64_t gap = cycle_count() - one.cycles; gap < least_gap) {
        least_gap = gap;
        best = one;
      }
    }
    return best;
  }

  reading first_ = read_both();
  double rate_ = 0;
};

/// A goroutine that was on a P before the first event would otherwise not be seen until it came back.
struct occupant {
  platform::thread_id thread;
  trace_event run;
  std::string name;
};

std::vector<occupant> list_occupants() {
  std::vector<occupant> all;
  const race_blind blind;
  inspector glance(inspection::states);
  goroutine_view view;
  for (const processor* const p : sched.get_processors()) {
    const machine* const m = p->get_holder();
    if (const goroutine* const g = m != nullptr ? peek(m->current) : nullptr;
        g != nullptr && glance.look_at(*g, view)) {
      const trace_event run{.goroutine = view.id,
                            .argument = reinterpret_cast<std::uintptr_t>(peek(g->run)),
                            .processor = p->id,
                            .kind = trace_kind::run,
                            .priority_level = std::to_underlying(view.level)};
      all.push_back({m->thread.load(std::memory_order_relaxed), run, std::string(view.name())});
    }
  }
  return all;
}

/// Feeds a timeline from the log, with times that never go back.
struct trace_reader {
  template <std::invocable AfterEach>
  void read(trace_log& log, cycle_clock& clock, AfterEach after_each) {
    clock.calibrate();
    log.read([&](platform::thread_id thread, const trace_event& event, std::string_view text) {
      latest = std::max(latest, clock.time_of(event.cycles));
      earliest = std::min(earliest, latest);
      tracks.add(latest, thread, event, text);
      after_each();
    });
  }

  void add_silent(const std::vector<occupant>& occupants, time_point since) {
    for (const occupant& one : occupants) {
      if (!tracks.knows(one.thread)) {
        tracks.add(since, one.thread, one.run, one.name);
      }
    }
  }

  timeline tracks;
  time_point earliest = never;
  time_point latest;
};

class tracer final : public recorder {
 public:
  explicit tracer(io::writer out) : out_(std::move(out)) {}

  [[nodiscard]] error start(std::size_t buffer_bytes) {
    if (!use_.held()) {
      return {std::errc::device_or_resource_busy, "tracing is already enabled"};
    }
    log_.emplace(buffer_bytes, when_full::lose_newest);
    return drainer_.start([this, occupants = list_occupants()]() mutable {
      drain(std::exchange(occupants, {}));
      return std::chrono::milliseconds(10);
    });
  }

  result<void> finish() override {
    log_->stop();
    const time_point end = real_now();
    if (const error thrown = drainer_.stop()) {
      return thrown;
    }
    drain({});
    reader_.tracks.finish(std::max(end, reader_.latest));
    flush();
    return failure_;
  }

 private:
  void drain(const std::vector<occupant>& occupants) {
    constexpr std::size_t batch_bytes = std::size_t{256} << 10U;
    auto body = [&] {
      reader_.add_silent(occupants, clock_.start());
      reader_.read(*log_, clock_, [this] {
        if (reader_.tracks.bytes().size() >= batch_bytes) {
          flush();
        }
      });
    };
    with_room_for_symbols(callback(body));
    flush();
  }

  void flush() {
    std::string& bytes = reader_.tracks.bytes();
    if (!failure_ && !bytes.empty()) {
      failure_ = write_out(out_, bytes).error();
    }
    if (failure_) {
      log_->stop();
    }
    bytes.clear();
  }

  sole_use use_{tracer_taken};
  // The drainer's, while that runs.
  io::writer out_;
  trace_reader reader_;
  cycle_clock clock_;
  std::optional<trace_log> log_;
  error failure_;
  repeater drainer_;
};

}  // namespace
}  // namespace weft::detail

namespace weft::diag {

result<recording> start_trace(io::writer out, const trace_options& options) {
  auto tracer = std::make_unique<detail::tracer>(std::move(out));
  if (const error failure = tracer->start(options.buffer_bytes)) {
    return failure;
  }
  return recording(std::move(tracer));
}

struct flight_recorder::state {
  detail::sole_use use{detail::flight_recorder_taken};
  mutex reading;  ///< Guards the rest.
  detail::cycle_clock clock;
  std::optional<detail::trace_log> log;
};

flight_recorder::flight_recorder(std::unique_ptr<state> started) noexcept : state_(std::move(started)) {}
flight_recorder::flight_recorder(flight_recorder&&) noexcept = default;
flight_recorder& flight_recorder::operator=(flight_recorder&&) noexcept = default;
flight_recorder::~flight_recorder() = default;

result<flight_recorder> flight_recorder::start(const trace_options& options) {
  auto made = std::make_unique<state>();
  if (!made->use.held()) {
    return error(std::errc::device_or_resource_busy, "flight recorder already enabled");
  }
  made->log.emplace(options.buffer_bytes, detail::when_full::lose_oldest);
  return flight_recorder(std::move(made));
}

result<void> flight_recorder::write(const io::writer& out) const {
  if (!state_) {
    return error(errc::closed, "the flight recorder has been moved from");
  }
  // It is all encoded first, since nothing is overwritten while the log is being read.
  std::string bytes;
  auto encode = [&] {
    const std::scoped_lock hold(state_->reading);
    detail::trace_reader reader;
    const std::vector<detail::occupant> occupants = detail::list_occupants();
    const time_point end = detail::real_now();
    reader.read(*state_->log, state_->clock, [] {});
    reader.add_silent(occupants, reader.earliest != detail::never ? reader.earliest : state_->clock.start());
    reader.tracks.finish(std::max(end, reader.latest));
    bytes = std::move(reader.tracks.bytes());
  };
  detail::with_room_for_symbols(detail::callback(encode));
  return detail::write_out(out, bytes);
}

bool is_tracing() noexcept { return detail::observers.has(detail::observer::trace); }

region::region(std::string_view name) noexcept : traced_(is_tracing()) {
  if (traced_) {
    detail::trace({.goroutine = goroutine_id(), .kind = detail::trace_kind::region_begin}, name);
  }
}

region::~region() {
  if (traced_) {
    detail::trace({.goroutine = goroutine_id(), .kind = detail::trace_kind::region_end});
  }
}

void log(std::string_view message) noexcept {
  if (is_tracing()) {
    detail::trace({.goroutine = goroutine_id(), .kind = detail::trace_kind::message}, message);
  }
}

}  // namespace weft::diag
