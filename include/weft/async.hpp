// C++ coroutines as goroutines that hold a stack only while they run.
#pragma once

#include "weft/async/chan.hpp"
#include "weft/async/io.hpp"
#include "weft/async/sync.hpp"
#include "weft/async/task.hpp"
#include "weft/async/time.hpp"
#include "weft/sched/go.hpp"
