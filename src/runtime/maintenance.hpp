// The thread that does what sysmon may not, because it takes the C library's locks or takes long: starting threads,
// giving memory back, and rereading the CPU quota. sched/notify.hpp has the requests to it.
#pragma once

namespace weft::detail {

void maintenance_main();

}  // namespace weft::detail
