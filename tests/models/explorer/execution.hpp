// One run of a check: what the search, the threads and the compiler's hooks share.
#pragma once

#include <functional>
#include <optional>
#include <random>
#include <span>
#include <utility>

#include "models/explorer/explorer.hpp"
#include "models/explorer/memory.hpp"
#include "models/explorer/thread_locals.hpp"
#include "platform/context.hpp"

// The program is linked with --wrap, so that a goroutine's switch is seen as the store that it is.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" decltype(weft::detail::platform::weft_switch_context) __real_weft_switch_context;
extern "C" decltype(weft::detail::platform::weft_start_context) __real_weft_start_context;
// NOLINTEND(bugprone-reserved-identifier)

namespace weft::test::model {

/// Makes the choices of one execution after another, depth first or at random. Option 0 is the default.
class chooser {
 public:
  explicit chooser(int departures) : most_(departures) {}
  explicit chooser(std::minstd_rand random) : random_(random) {}

  [[nodiscard]] std::size_t choose(std::size_t options);
  /// Moves on to the next execution. False if there is none.
  [[nodiscard]] bool advance();
  [[nodiscard]] bool has_cut_off() const { return cut_off_; }

 private:
  struct choice {
    std::size_t taken;
    std::size_t options;
  };

  std::vector<choice> path_;
  std::size_t position_ = 0;
  int most_ = 0;
  int made_ = 0;
  bool cut_off_ = false;
  std::optional<std::minstd_rand> random_;
  std::size_t rarity_ = 8;
};

enum class activity : std::uint8_t { runnable, asleep, spinning, settling, ended };

struct model_thread : observer {
  activity state = activity::runnable;
  const void* awaited = nullptr;
  time_point deadline = detail::never;
  const void* last_read = nullptr;  ///< Null if that load was stale.
  void (*signal)() noexcept = nullptr;
  bool in_handler = false;
  std::function<void()> body{};
};

struct event {
  std::size_t thread;
  const char* what;
  std::uintptr_t pc;
  std::uint64_t value;
};

struct execution {
  [[nodiscard]] model_thread& self() { return threads[current]; }
  [[nodiscard]] std::span<model_thread> all() { return std::span(threads).first(count); }
  [[nodiscard]] std::size_t choose(std::size_t options) { return begun && options > 1 ? choices->choose(options) : 0; }
  void note(const char* what, const void* pc, std::uint64_t value = 0);
  /// What the injected fault does to an operation here, if anything.
  [[nodiscard]] std::optional<damage> harm_to(operation kind) const;

  /// Lets another thread or a signal come first.
  void offer_switch();
  void wake_spinners(const void* changed);

  chooser* choices = nullptr;
  const fault* injected = nullptr;
  std::array<model_thread, most_threads> threads{};
  std::size_t count = 0;
  std::size_t current = 0;
  bool begun = false;
  bool learnt = false;  ///< It has found more atomics to be shared, so earlier executions missed some switches.
  time_point clock{std::chrono::hours(1)};
  vector_clock fences{};
};

inline execution present;
inline shadow_memory shadow;

/// False while the explorer's own code runs, so that the hooks stand aside.
inline constinit bool watching = false;

class unwatched {
 public:
  unwatched() = default;
  unwatched(const unwatched&) = delete;
  ~unwatched() { watching = was_watching_; }

 private:
  const bool was_watching_ = std::exchange(watching, false);
};

/// Runs `body` as the first thread of `present`, and then rolls memory back.
void execute(void (*body)());

}  // namespace weft::test::model
