#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <set>
#include <thread>

#include "diag/helpers.hpp"
#include "diag/registry.hpp"
#include "support/observe.hpp"

namespace app {
namespace {

/// Reads a trace by Perfetto's schema, and requires what its importer does: tracks and names that are known, times in
/// order, slices that nest, and arrows that begin somewhere.
class parsed_trace {
 public:
  explicit parsed_trace(const std::string& bytes) {
    for (protozero::pbf_reader trace(bytes); trace.next(1);) read_packet(trace.get_message());
    for (const auto& [id, one] : tracks_) EXPECT_EQ(one.depth, 0) << one.name;
  }

  /// A line for each track: its name, then slices as `name{...}` and instants as `name!`.
  [[nodiscard]] std::string outline() const {
    std::string text;
    for (const auto& [id, one] : tracks_) text += one.name + ": " + one.content + "\n";
    return text;
  }

  std::size_t arrows = 0;

 private:
  struct track {
    std::string name;
    std::string content;
    int depth = 0;
    std::uint64_t time = 0;
  };
  struct fields {
    std::map<std::uint32_t, std::uint64_t> numbers;
    std::map<std::uint32_t, std::string> texts;
  };

  static fields read_fields(protozero::pbf_reader message) {
    fields found;
    while (message.next()) {
      const std::uint32_t tag = message.tag();
      if (message.wire_type() == protozero::pbf_wire_type::length_delimited) {
        found.texts[tag] = message.get_string();
      } else {
        const bool is_fixed = message.wire_type() == protozero::pbf_wire_type::fixed64;
        found.numbers[tag] = is_fixed ? message.get_fixed64() : message.get_uint64();
      }
    }
    return found;
  }
  static fields read_fields(const std::string& message) { return read_fields(protozero::pbf_reader(message)); }

  void read_packet(protozero::pbf_reader message) {
    fields packet = read_fields(message);
    if (packet.texts.contains(60)) {
      fields made = read_fields(packet.texts[60]);
      tracks_[made.numbers.at(1)].name = made.texts.at(2);
    } else if (packet.texts.contains(11)) {
      read_event(packet.numbers.at(8), read_fields(packet.texts[11]));
    } else if (fields tables = read_fields(packet.texts.at(12)); tables.texts.contains(2)) {
      fields name = read_fields(tables.texts[2]);
      names_[name.numbers.at(1)] = name.texts.at(2);
    }
  }

  void read_event(std::uint64_t time, fields event) {
    track& on = tracks_.at(event.numbers.at(11));
    EXPECT_GE(time, std::exchange(on.time, time));
    const std::uint64_t type = event.numbers.at(9);
    on.content += event.numbers.contains(10) ? names_.at(event.numbers[10]) : event.texts[23];
    on.content += type == 1 ? "{" : type == 2 ? "}" : "!";
    on.depth += type == 1 ? 1 : type == 2 ? -1 : 0;
    EXPECT_TRUE(on.depth >= 0 && (on.depth <= 1 || !on.name.starts_with('P')));
    open_arrows_.insert(event.numbers[47]);
    if (event.numbers.contains(48)) {
      EXPECT_EQ(open_arrows_.erase(event.numbers[48]), 1U);
      ++arrows;
    }
  }

  std::map<std::uint64_t, track> tracks_;
  std::map<std::uint64_t, std::string> names_;
  std::set<std::uint64_t> open_arrows_;
};

void play_rally(int turns) {
  const weft::chan<int> ball;
  weft::wait_group group;
  group.go({.name = "player"}, [&] {
    for (int i = 0; i < turns; ++i) ball.send(i);
  });
  for (int i = 0; i < turns; ++i) static_cast<void>(ball.recv());
}

TEST(Trace, ShowsGoroutinesWaitsRegionsAndPhases) {
  std::string bytes;
  weft::run([&] {
    EXPECT_FALSE(weft::diag::is_tracing());
    weft::diag::recording tracing = weft::diag::start_trace(bytes).value();
    EXPECT_TRUE(weft::diag::is_tracing());
    const weft::chan<void> gate;
    weft::wait_group group;
    group.go({.name = "waiter"}, [&] {
      const weft::diag::region request("the \"request\"");
      await_gate(gate);
      weft::blocking([] {});
      weft::diag::log("served");
    });
    dump_with("\\[chan receive");
    gate.close();
    group.go([] { const weft::detail::trace_phase phase("sweep"); });
    group.wait();
    std::thread([] { const weft::diag::region outside("outside"); }).join();
    play_rally(100);
    EXPECT_TRUE(tracing.stop());
    EXPECT_FALSE(weft::diag::is_tracing());
  });
  const parsed_trace trace(bytes);
  const std::string outline = trace.outline();
  EXPECT_TRUE(shows(outline,
                    R"(^goroutine [0-9]+ waiter: the "request"\{chan receive\{}runnable\{}blocking call\{}served!}$)"));
  EXPECT_TRUE(shows(outline, "^P[0-9]+: .*waiter\\{"));
  EXPECT_TRUE(shows(outline, "^P[0-9]+: .*TestBody.*\\{"));
  EXPECT_TRUE(shows(outline, "^sweep: sweep\\{}$"));
  EXPECT_TRUE(shows(outline, "^thread [0-9]+: outside\\{}$"));
  EXPECT_TRUE(shows(outline, "^thread [0-9]+: .*blocking call\\{"));
  EXPECT_GE(trace.arrows, 50U);
}

TEST(Trace, ShowsTheWaitOfAGoroutineThatKeepsItsThread) {
  std::string bytes;
  weft::run([&] {
    weft::diag::recording tracing = weft::diag::start_trace(bytes).value();
    const weft::chan<void> gate;
    weft::wait_group group;
    group.go({.name = "tied"}, [&] {
      const weft::thread_lock lock;
      const weft::diag::region request("request");
      await_gate(gate);
    });
    dump_with("\\[chan receive");
    gate.close();
    group.wait();
    EXPECT_TRUE(tracing.stop());
  });
  EXPECT_TRUE(shows(parsed_trace(bytes).outline(), R"(^goroutine [0-9]+ tied: request\{chan receive\{}}$)"));
}

struct slow_writer {
  void write(std::string_view data) {
    static_cast<void>(gate.recv());
    bytes += data;
    ++writes;
  }
  weft::chan<void> gate;
  std::string bytes;
  std::atomic<int> writes = 0;
};

TEST(Trace, SaysWhatASlowWriterHasLost) {
  slow_writer out;
  weft::run([&] {
    weft::diag::recording tracing = weft::diag::start_trace(out, {.buffer_bytes = 0}).value();
    play_rally(weft::test::sanitized ? 5000 : 20'000);
    for (int i = 0; i < 20'000; ++i) weft::diag::log("filler");
    out.gate.close();
    EXPECT_TRUE(tracing.stop());
  });
  EXPECT_TRUE(shows(parsed_trace(out.bytes).outline(), "[0-9]+ events lost!"));
}

TEST(Trace, SaysWhatAThreadThatHasEndedHasLost) {
  slow_writer out;
  weft::diag::recording tracing = weft::diag::start_trace(out, {.buffer_bytes = 0}).value();
  std::thread([] {
    for (int i = 0; i < 20'000; ++i) weft::diag::log("filler");
  }).join();
  // New threads take back the chunks of those that have ended.
  for (int i = 0; i < 100; ++i) std::thread([] { weft::diag::log("brief"); }).join();
  out.gate.close();
  EXPECT_TRUE(weft::test::wait_until([&] {
    weft::diag::log("more");
    return out.writes.load() > 1;
  }));
  EXPECT_TRUE(tracing.stop());
  EXPECT_TRUE(shows(parsed_trace(out.bytes).outline(), "filler![0-9]+ events lost!"));
}

TEST(Trace, FailuresAreReturned) {
  weft::diag::recording first = weft::diag::start_trace(full_disk()).value();
  EXPECT_EQ(weft::diag::start_trace(weft::io::discard()).error(), std::errc::device_or_resource_busy);
  EXPECT_EQ(first.stop().error(), std::errc::no_space_on_device);
  EXPECT_EQ(weft::diag::flight_recorder::start()->write(full_disk()).error(), std::errc::no_space_on_device);

  struct thrower {
    static void write(std::string_view /*data*/) { throw std::runtime_error("torn"); }
  };
  EXPECT_EQ(weft::diag::start_trace(thrower())->stop().error().message(), "torn");
}

TEST(Trace, AFlightRecorderKeepsTheLatest) {
  weft::run([] {
    const auto recorder = weft::diag::flight_recorder::start({.buffer_bytes = 128 << 10}).value();
    weft::diag::log("first");
    for (const std::string last : {"second", "third"}) {
      for (int i = 0; i < 10'000; ++i) weft::diag::log("x");
      weft::diag::log(last);
      std::string bytes;
      recorder.write(bytes).value();
      const std::string outline = parsed_trace(bytes).outline();
      EXPECT_TRUE(shows(outline, "x!" + last + "!$"));
      EXPECT_FALSE(shows(outline, "first!"));
      EXPECT_LT(std::ranges::count(outline, '!'), 4000);
    }
  });
}

TEST(Trace, AFlightRecorderRunsBesideATrace) {
  weft::run([] {
    const auto recorder = weft::diag::flight_recorder::start({.buffer_bytes = 1 << 20}).value();
    EXPECT_EQ(weft::diag::flight_recorder::start().error(), std::errc::device_or_resource_busy);
    std::string traced;
    std::string recorded;
    weft::diag::log("before");
    weft::diag::recording tracing = weft::diag::start_trace(traced, {.buffer_bytes = 1 << 20}).value();
    weft::diag::log("during");
    tracing.stop().value();
    EXPECT_TRUE(weft::diag::is_tracing());
    weft::diag::log("after");
    recorder.write(recorded).value();
    const std::string messages = "(before|during|after)!";
    EXPECT_EQ(find_all(parsed_trace(traced).outline(), messages), std::vector<std::string>{"during"});
    EXPECT_EQ(find_all(parsed_trace(recorded).outline(), messages),
              (std::vector<std::string>{"before", "during", "after"}));
  });
}

TEST(Trace, AFlightRecorderShowsAGoroutineThatNeverSwitches) {
  std::atomic<bool> started = false;
  std::atomic<bool> stop = false;
  weft::wait_group group;
  group.go({.name = "hog"}, [&] {
    for (started = true; !stop.load();) {
    }
  });
  ASSERT_TRUE(weft::test::wait_until([&] { return started.load(); }));
  std::string bytes;
  weft::diag::flight_recorder::start()->write(bytes).value();
  stop = true;
  EXPECT_TRUE(shows(parsed_trace(bytes).outline(), "^P[0-9]+: hog\\{}$"));
}

TEST(Trace, ThreadsThatEndGiveTheirMemoryBack) {
  const auto recorder = weft::diag::flight_recorder::start({.buffer_bytes = 0}).value();
  for (int i = 0; i < 200; ++i) std::thread([] { weft::diag::log("brief"); }).join();
  std::string bytes;
  recorder.write(bytes).value();
  const std::size_t kept = find_all(parsed_trace(bytes).outline(), "brief!").size();
  EXPECT_GT(kept, 0U);
  EXPECT_LT(kept, 100U);
}

}  // namespace
}  // namespace app
