// stress SEED SECONDS [AREA...]: runs rounds for that long, but at least one, and returns from main with goroutines
// still running. The seed fixes what the actors try; their timing is the machine's. `./dev stress` runs it.
#include <algorithm>
#include <array>
#include <cinttypes>
#include <csignal>
#include <thread>

#include "base/settings.hpp"
#include "stress/delays.hpp"
#include "stress/growth.hpp"
#include "stress/stress.hpp"

namespace weft::test::stress {
namespace {

struct named_area {
  std::string_view name;
  std::unique_ptr<area> (*make)(actor& planner);
};

constexpr std::array all_areas{
    named_area{"scheduling", scheduling},  named_area{"messages", messages}, named_area{"locks", locks},
    named_area{"timers", timers},          named_area{"sockets", sockets},   named_area{"heap", heap},
    named_area{"diagnostics", diagnostics}};

/// Has a round that hangs end in a dump of the goroutines. It is no thread, which would silence the deadlock detector.
class watchdog {
 public:
  watchdog() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGQUIT;
    require(::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0, "a timer");
  }

  void feed() const {
    const itimerspec timeout{.it_interval = {}, .it_value = {.tv_sec = 120, .tv_nsec = 0}};
    ::timer_settime(timer_, 0, &timeout, nullptr);
  }

 private:
  timer_t timer_{};
};

void act(actor self, const std::vector<deed>& deeds, total& done) {
  // Some actors keep to one deed, so that the mix differs from round to round.
  const std::size_t favourite = self.below(2 * deeds.size());
  do {
    deeds[favourite < deeds.size() ? favourite : self.below(deeds.size())](self);
    done.add();
  } while (self.has_time());
}

void play_round(std::uint64_t seed, const std::vector<named_area>& chosen, total& done) {
  actor planner(seed, now() + 200ms);
  shuffle_delays(planner.any());
  // A lost wake-up shows best when little else goes on, so some rounds have few areas and few actors.
  const bool sparse = planner.one_in(3);
  std::vector<std::unique_ptr<area>> areas;
  std::vector<deed> deeds;
  const std::size_t certain = planner.below(chosen.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (!sparse || i == certain || planner.one_in(4)) {
      const area& made = *areas.emplace_back(chosen[i].make(planner));
      deeds.insert(deeds.end(), made.deeds().begin(), made.deeds().end());
    }
  }
  {
    wait_group actors;
    for (std::size_t left = sparse ? 1 + planner.below(4) : 16; left != 0; --left) {
      actors.go([&, self = planner.split(), on_a_thread = planner.one_in(8)] {
        if (on_a_thread) {
          std::thread([&] { act(self, deeds, done); }).join();
        } else {
          act(self, deeds, done);
        }
      });
    }
  }
  for (const std::unique_ptr<area>& each : areas) {
    each->audit();
  }
}

int usage() {
  std::fputs("usage: stress SEED SECONDS [AREA...]\nthe areas are:", stderr);
  for (const named_area& each : all_areas) {
    std::fprintf(stderr, " %s", each.name.data());
  }
  std::fputs("\n", stderr);
  return 64;
}

int run_rounds(int seed, std::chrono::seconds length, const std::vector<named_area>& chosen) {
  const bool delayed = inject_delays();
  std::printf("seed %d, %d Ps, %s\n", seed, max_procs(), delayed ? "with delays" : "no race points in this build");
  std::fflush(stdout);

  const watchdog dog;
  growth_watch growth(max_procs());
  std::mt19937_64 seeds(static_cast<std::uint64_t>(seed));
  total done;
  int rounds = 0;
  const time_point start = now();
  do {
    dog.feed();
    run([&] { play_round(seeds(), chosen, done); });
    require(wait_until([] { return num_goroutines() <= 1; }), "every goroutine of the round to end");
    growth.sample();
    ++rounds;
  } while (now() - start < length);

  std::printf("  %d rounds, %" PRIu64 " deeds, %" PRIu64 " delays, %.1f s, %.1f s of CPU\n", rounds, done.read(),
              delays_so_far(), std::chrono::duration<double>(now() - start).count(),
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  const bool flat = growth.is_flat();
  for (int i = 0; i < 3; ++i) {
    go([] {
      for (;; sleep(100us)) {
        compute_for(100us);
      }
    });
  }
  sleep(1ms);
  return flat ? 0 : 1;
}

}  // namespace
}  // namespace weft::test::stress

int main(int argc, char** argv) {
  using namespace weft::test::stress;
  weft::test::leave_nothing_behind();
  const auto seed = weft::detail::parse_integer(argc > 1 ? argv[1] : "");
  const auto seconds = weft::detail::parse_integer(argc > 2 ? argv[2] : "");
  if (!seed || !seconds) {
    return usage();
  }
  std::vector<named_area> chosen;
  for (const std::string_view name : std::span(argv + 3, argv + argc)) {
    const auto* const found = std::ranges::find(all_areas, name, &named_area::name);
    if (found == all_areas.end()) {
      return usage();
    }
    chosen.push_back(*found);
  }
  if (chosen.empty()) {
    chosen.assign(all_areas.begin(), all_areas.end());
  }
  return run_rounds(*seed, std::chrono::seconds(*seconds), chosen);
}
