#include <gtest/gtest.h>
#include <zlib.h>

#include <array>
#include <atomic>

#include "diag/helpers.hpp"
#include "support/observe.hpp"

namespace app {
namespace {

using weft::diag::get_label;
using weft::diag::label_scope;

std::string decompress_profile(std::string compressed) {
  std::string plain(std::size_t{1} << 20U, '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_in = static_cast<uInt>(compressed.size());
  stream.next_out = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_out = static_cast<uInt>(plain.size());
  EXPECT_EQ(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  plain.resize(stream.total_out);
  inflateEnd(&stream);
  return plain;
}

void expect_scopes_nest() {
  EXPECT_EQ(get_label("tenant"), std::nullopt);
  const label_scope outer{{"tenant", "a"}, {"job", ""}};
  {
    const label_scope inner{{"tenant", "b"}, {"tenant", "c"}};
    weft::yield();
    EXPECT_EQ(get_label("job"), "");
    EXPECT_TRUE(shows(weft::diag::stack(), R"(\[running labels:\{"job": "", "tenant": "c"}]:$)"));
  }
  EXPECT_EQ(get_label("tenant"), "a");
}

TEST(Labels, NestOnAGoroutineAndOnAThread) {
  weft::run(expect_scopes_nest);
  expect_scopes_nest();
  EXPECT_EQ(get_label("job"), std::nullopt);
}

TEST(Labels, AreInheritedAndShownInProfilesAndDumps) {
  const weft::chan<void> gate;
  weft::wait_group group;
  {
    const label_scope labels{{"key\n", "say \"hi\""}};
    group.go([&] { group.go({.name = "grandchild"}, [&] { await_gate(gate); }); });
  }
  const std::string header = R"(\[chan receive, name "grandchild" labels:\{"key\\n": "say \\"hi\\""}]:$)";
  EXPECT_TRUE(shows(dump_with(header), header));
  std::string profile;
  weft::diag::write_profile("goroutine", profile, 1).value();
  EXPECT_TRUE(profile.contains(R"({"state":"chan receive", "goroutine":"grandchild", "key\n":"say \"hi\""})"))
      << profile;
  gate.close();
  weft::run([] { EXPECT_EQ(get_label("key\n"), std::nullopt); });
}

TEST(Labels, AreTruncatedAndDroppedAtTheirLimits) {
  const std::string value(1000, 'v');
  const std::array<std::string, 9> keys{"0", "1", "2", "3", "4", "5", "6", "7", "8"};
  std::vector<weft::diag::label> labels;
  for (const std::string& key : keys) labels.push_back({key, value});
  const label_scope scope(labels);
  EXPECT_EQ(get_label("6"), value.substr(0, 256));
  EXPECT_EQ(get_label("7"), std::nullopt);
}

TEST(Labels, AppearInCpuSamples) {
  weft::run([] {
    std::string profile;
    const label_scope labels{{"tenant", "value-of-the-label"}};
    EXPECT_TRUE(weft::test::wait_until([&] {
      profile.clear();
      weft::diag::recording sampling = weft::diag::start_cpu_profile(profile, 1000).value();
      weft::test::compute_for(10ms);
      sampling.stop().value();
      return decompress_profile(profile).contains("value-of-the-label");
    }));
  });
}

TEST(Labels, AreWholeWhileTheyChange) {
  weft::run([] {
    std::atomic<bool> stop = false;
    weft::wait_group group;
    group.go([&] {
      while (!stop) {
        const label_scope labels{{"key", "a value that is too long for the inline buffer of a string"}};
        weft::yield();
      }
    });
    for (int i = 0; i < weft::test::scaled(40); ++i) {
      const std::string dump = weft::diag::all_stacks();
      EXPECT_EQ(find_all(dump, " labels:").size(), find_all(dump, R"(\{"key": "a value .* string"}])").size()) << dump;
      weft::yield();
    }
    stop = true;
  });
}

}  // namespace
}  // namespace app
