// Twins of reference/concurrent_map.go.
#include "bench.hpp"

namespace bench {
namespace {

/// Of each 128 operations, `store_share` store a random key, `erase_share` erase one, and the rest load one.
void measure_map(std::string_view figure, std::uint64_t store_share, std::uint64_t erase_share) {
  constexpr integer goroutine_count = 8;
  constexpr integer key_count = 1 << 14;
  const integer round_count = scaled(1'000'000);
  weft::concurrent_map<integer, integer> map;
  for (integer key = 0; key < key_count; ++key) map.store(key, key);
  per_op(figure, goroutine_count * round_count, [&] {
    each(goroutine_count, [&](integer index) {
      auto random = static_cast<std::uint64_t>(index + 1);
      for (integer round = 0; round < round_count; ++round) {
        random = xorshift(random);
        const auto key = static_cast<integer>((random >> 8) % key_count);
        if (random % 128 < store_share) {
          map.store(key, key);
        } else if (random % 128 < store_share + erase_share) {
          map.erase(key);
        } else {
          expect(map.load(key).value_or(key), key);
        }
      }
    });
  });
}

const registration concurrent_map_workloads{
    {"concurrent_map_read", [] { measure_map("concurrent_map_read", 1, 0); }},
    {"concurrent_map_mixed", [] { measure_map("concurrent_map_mixed", 24, 8); }},
    {"concurrent_map_write", [] { measure_map("concurrent_map_write", 96, 24); }},
};

}  // namespace
}  // namespace bench
