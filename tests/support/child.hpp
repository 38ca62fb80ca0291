// Runs a program of tests/programs, for whatever ends or changes the whole process:
//
//   EXPECT_TRUE(test::run_program("stacks", {"deep"}, {"GOMAXPROCS=2"}).succeeded());
//   EXPECT_TRUE(test::run_program("stacks", {"recurse"}).failed_with("fatal error: stack overflow"));
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace weft::test {

struct child_result {
  std::string command;
  int status = 0;  ///< As a shell reports it: 128 + n after signal n.
  bool timed_out = false;
  std::string out;
  std::string err;

  /// Status 0, and nothing on the standard error.
  [[nodiscard]] testing::AssertionResult succeeded() const;

  /// That status, and `message` somewhere on the standard error.
  [[nodiscard]] testing::AssertionResult failed_with(std::string_view message, int expected_status = 2) const;
};

std::ostream& operator<<(std::ostream& stream, const child_result& child);

/// Runs tests/programs/`name`, or `name` itself if that is an absolute path, with no input. It inherits the
/// environment, in which "NAME=value" sets a variable and "NAME" removes one. At the limit it is killed, with its own
/// children. Blocks the calling thread.
[[nodiscard]] child_result run_program(const std::string& name, const std::vector<std::string>& arguments = {},
                                       const std::vector<std::string>& environment = {},
                                       std::chrono::seconds limit = std::chrono::seconds(60));

/// What comes before the name of one of this build's programs, to run it. Nothing, unless they are cross-compiled.
[[nodiscard]] std::vector<std::string> emulator_words();

}  // namespace weft::test
