// Inputs for seeded property tests. WEFT_FUZZ_SEED and WEFT_FUZZ_RUNS select other seeds.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <span>
#include <string>

#include "weft/io/reader.hpp"

namespace weft::test {

class random_input {
 public:
  explicit random_input(std::uint64_t seed) : engine_(seed) {}

  std::size_t generate_index(std::size_t limit) { return engine_() % limit; }

  /// Up to `max_count` random `tokens`, concatenated.
  std::string generate_text(std::initializer_list<std::string_view> tokens, std::size_t max_count) {
    std::string text;
    for (std::size_t count = generate_index(max_count + 1); count != 0; --count) {
      text += tokens.begin()[generate_index(tokens.size())];
    }
    return text;
  }

  /// Replaces, inserts or erases a few bytes.
  std::string mutate(std::string text) {
    for (int count = 0; count < 3; ++count) {
      const std::size_t offset = generate_index(text.size() + 1);
      const std::size_t erased_size = generate_index(2);
      const std::size_t inserted_size = generate_index(2);
      text.replace(offset, erased_size, inserted_size, static_cast<char>(engine_()));
    }
    return text;
  }

  /// A reader of `text` that returns at most a random number of bytes from each call.
  io::reader make_fragmented_reader(std::string text) {
    struct fragmenter {
      result<std::size_t> read(std::span<char> buffer) const {
        return source.read(buffer.first(std::min(buffer.size(), max_size)));
      }
      io::reader source;
      std::size_t max_size;
    };
    return fragmenter{std::move(text), 1 + generate_index(40)};
  }

 private:
  std::mt19937_64 engine_;
};

/// Calls `check` for each seed, until one fails.
inline void check_property(void (*check)(random_input& random), std::uint64_t run_count = 300) {
  const auto get_setting = [](const char* name, std::uint64_t fallback) -> std::uint64_t {
    const char* const text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : fallback;
  };
  const std::uint64_t first_seed = get_setting("WEFT_FUZZ_SEED", 1);
  const std::uint64_t end_seed = first_seed + get_setting("WEFT_FUZZ_RUNS", run_count);
  for (std::uint64_t seed = first_seed; seed < end_seed && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("WEFT_FUZZ_SEED=" + std::to_string(seed));
    random_input random(seed);
    check(random);
  }
}

}  // namespace weft::test
