#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/build.hpp"
#include "support/child.hpp"

namespace weft::test {

/// Runs a scenario on that many Ps, with no settings but those given.
[[nodiscard]] inline child_result run_scenario(const std::string& program, const std::string& scenario, int procs = 2,
                                               std::vector<std::string> environment = {}) {
  environment.insert(environment.begin(), {"GODEBUG", "GOTRACEBACK", "GOMAXPROCS=" + std::to_string(procs)});
  return run_program(program, {scenario}, environment, std::chrono::seconds(120));
}

/// Succeeded, and printed exactly that.
[[nodiscard]] inline testing::AssertionResult printed(const child_result& child, const std::string& text) {
  return testing::AssertionResult(child.succeeded() && child.out == text) << child;
}

}  // namespace weft::test
