// Locks and the like. `semaphore` and `task_group` know of contexts, and are in <weft/context.hpp>.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "weft/sched.hpp"
#include "weft/sync/concurrent_map.hpp"
#include "weft/sync/condition_variable.hpp"
#include "weft/sync/mutex.hpp"
#include "weft/sync/once.hpp"
#include "weft/sync/pool.hpp"
#include "weft/sync/pull.hpp"
#include "weft/sync/shared_mutex.hpp"
#include "weft/sync/wait_group.hpp"
