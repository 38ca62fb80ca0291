#include <chrono>
#include <cstdio>
#include <mutex>

#include <weft/weft.hpp>

int main() {
  return weft::run([] {
    const weft::chan<int> numbers;
    std::recursive_mutex mutex;  // Excludes goroutines across the sleep only with the package's linker flags.
    int last_number = 0;
    weft::task_group producers;
    for (int i = 1; i <= 100; ++i) {
      producers.go([&, i] {
        std::unique_lock lock(mutex);
        const int number = last_number + 1;
        weft::sleep(std::chrono::microseconds(i));
        last_number = number;
        lock.unlock();
        numbers.send(number);
      });
    }
    int sum = 0;
    for (int i = 1; i <= 100; ++i) sum += numbers.recv().value();
    producers.wait();
    std::printf("sum %d\n", sum);
  });
}
