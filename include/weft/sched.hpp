// Goroutines, their stacks and their threads.
#pragma once

#include "weft/base.hpp"
#include "weft/sched/go.hpp"
#include "weft/sched/local.hpp"
#include "weft/sched/priority.hpp"
#include "weft/sched/procs.hpp"
#include "weft/sched/stack.hpp"
#include "weft/sched/thread.hpp"
