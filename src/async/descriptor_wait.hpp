#pragma once

#include <concepts>
#include <utility>

#include "io/descriptor.hpp"
#include "weft/async/detail/frame.hpp"

namespace weft::detail {

/// `descriptor::perform` for a task. `Attempt` returns a `result<void>`, and so does the `co_await`.
template <std::invocable<int> Attempt>
class [[nodiscard]] descriptor_wait final : public suspension {
 public:
  descriptor_wait(descriptor& target, context ctx, direction way, Attempt attempt) noexcept
      : target_(target), request_(std::move(ctx), way), attempt_(std::move(attempt)) {}

  weft::result<void> result() noexcept { return std::exchange(request_.failure, {}); }

 private:
  bool poll_wait(wait_stage stage) override {
    return target_.poll_steps(request_, stage, [this](descriptor::turn& /*own*/, int fd) {
      const weft::result<void> status = attempt_(fd);
      return status ? weft::result<bool>(true) : status.error();
    });
  }
  void complete() override { request_.failure = target_.perform(request_.ctx, request_.way, attempt_).error(); }

  descriptor& target_;
  readiness_request request_;
  Attempt attempt_;
};

}  // namespace weft::detail
