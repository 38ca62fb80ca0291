#include "weft/async/detail/frame.hpp"

#include <utility>

#include "async/caller_progress.hpp"
#include "sched/stackless.hpp"

namespace weft::detail {
namespace {

enum class stack_use : bool { shed, keep };

/// False if the task must shed its stack.
bool await(suspension& wait, wait_stage stage, stack_use use) {
  try {
    if (stage == wait_stage::woken || (use == stack_use::shed && can_release_stack())) [[likely]] {
      return wait.poll_wait(stage);
    }
    wait.complete();
  } catch (...) {
    wait.failure = std::current_exception();
    if (!wait.failure) {
      throw;  // No C++ exception: the thread is being cancelled, or is exiting.
    }
  }
  return true;
}

/// The loop that resumes every coroutine of a task. False if it stopped to shed the stack.
[[gnu::always_inline]] inline bool resume_coroutines(task_frame*& innermost, wait_stage stage, stack_use use) {
  for (;;) {
    task_frame& frame = *innermost;
    if (frame.callee != nullptr) {
      innermost = std::exchange(frame.callee, nullptr);
      innermost->caller = &frame;
      continue;
    }
    if (frame.wait != nullptr) {
      if (!await(*frame.wait, std::exchange(stage, wait_stage::begin), use)) {
        return false;
      }
      frame.wait = nullptr;
    }
    frame.handle.resume();
    if (frame.wait == nullptr && frame.callee == nullptr) {
      if (frame.caller == nullptr) {
        return true;
      }
      innermost = static_cast<task_frame*>(frame.caller);
    }
  }
}

/// The closure of a goroutine that stands in for a foreign coroutine, whose next suspension looks like its end.
struct foreign_resumer {
  static void run(closure_storage& storage) {
    auto& self = closure_in<foreign_resumer>(storage);
    if (advance_task(self.progress)) {
      destroy_closure(self);
    }
  }

  task_frame frame;
  task_progress progress;
};
static_assert(race_detector || closure_storage::fits<foreign_resumer>);

/// The closure of that goroutine until it first runs.
struct pending_resumer {
  static void run(closure_storage& storage) {
    const pending_resumer self = closure_in<pending_resumer>(storage);
    destroy_closure(closure_in<pending_resumer>(storage));
    self.caller.wait_for_return();
    goroutine& g = *this_machine()->current;
    foreign_resumer& resumer = make_closure<foreign_resumer>(storage);
    resumer.frame = {{nullptr, origin_of(g).site}, self.foreign, self.wait, self.callee, nullptr};
    resumer.progress.innermost = &resumer.frame;
    g.run = foreign_resumer::run;
    foreign_resumer::run(storage);
  }

  std::coroutine_handle<> foreign;
  suspension* wait;
  task_frame* callee;
  caller_progress caller{};
};

}  // namespace

bool advance_task(task_progress& progress) {
  if (resume_coroutines(progress.innermost, std::exchange(progress.stage, wait_stage::woken), stack_use::shed)) {
    return true;
  }
  release_stack(*progress.innermost);
  return false;
}

bool poll_nested_task(task_frame*& innermost, wait_stage stage) {
  return resume_coroutines(innermost, stage, stack_use::shed);
}

void complete_task(task_frame& outermost) {
  task_frame* innermost = &outermost;
  static_cast<void>(resume_coroutines(innermost, wait_stage::begin, stack_use::keep));
}

void resume_after(std::coroutine_handle<> foreign, suspension* wait, task_frame* callee) {
  closure_storage& storage = reserve_goroutine(nullptr);
  make_closure<pending_resumer>(storage, foreign, wait, callee);
  launch_goroutine(storage, pending_resumer::run, nullptr, __builtin_return_address(0));
}

}  // namespace weft::detail
