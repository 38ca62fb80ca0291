// `run`, and the calls that the main thread makes for goroutines while it waits there.
#include <algorithm>
#include <exception>

#include "sched/waiter.hpp"
#include "weft/sched/go.hpp"
#include "weft/sched/stack.hpp"
#include "weft/sched/thread.hpp"

namespace weft::detail {
namespace {

struct main_thread_call {
  callback body;
  std::exception_ptr failure;
};

/// What a caller of `run` waits on. The main thread's is shared with the callers of `on_main_thread`.
struct mailbox {
  spin_lock lock;
  wait_queue owner;
  wait_queue calls;

  /// Releases the lock.
  void wake_owner() noexcept {
    wait_node* const node = claim_first(owner);
    lock.unlock();
    if (node != nullptr) {
      node->owner->wake();
    }
  }
};

constinit mailbox main_mailbox;

bool on_main_thread() noexcept { return this_machine() == nullptr && platform::is_main_thread(); }

class main_goroutine final : public completion {
 public:
  explicit main_goroutine(mailbox& mail) noexcept : mail_(mail) {}

  void goroutine_failed(const std::exception_ptr& exception) noexcept override { failure_ = exception; }

  void goroutine_ended() noexcept override {
    mailbox& mail = mail_;
    mail.lock.lock();
    ended_ = true;
    mail.wake_owner();
  }

  void join() {
    for (mail_.lock.lock(); !ended_; mail_.lock.lock()) {
      if (wait_node* const node = claim_first(mail_.calls)) {
        mail_.lock.unlock();
        perform(*static_cast<main_thread_call*>(node->payload));
        node->owner->wake();
      } else {
        wait_in(mail_.owner, mail_.lock, wait_reason::run);
      }
    }
    mail_.lock.unlock();
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  static void perform(main_thread_call& job) {
    if (const auto panicked = recover(job.body)) {
      job.failure = panicked->exception();
    }
  }

  mailbox& mail_;
  bool ended_ = false;  // Under the mailbox's lock.
  std::exception_ptr failure_;
};

}  // namespace

void run_goroutine(const go_options& options, callback body) {
  go_options chosen = options;
  if (chosen.stack_size == 0) {
    chosen.stack_size = std::max(main_stack_size, default_stack_size());
  }
  mailbox own;
  main_goroutine main(on_main_thread() ? main_mailbox : own);
  new_goroutine(&chosen, body).start(&main, this_machine() != nullptr ? __builtin_return_address(0) : nullptr);
  main.join();
}

void call_on_main_thread(callback body) {
  if (on_main_thread()) {
    body();
    return;
  }
  main_thread_call job{body, nullptr};
  waiter self;
  wait_node node{{}, &self, &job};
  main_mailbox.lock.lock();
  main_mailbox.calls.push_back(node);
  main_mailbox.wake_owner();
  self.park(wait_reason::main_thread);
  if (job.failure) {
    std::rethrow_exception(job.failure);
  }
}

}  // namespace weft::detail
