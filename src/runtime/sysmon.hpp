// The thread that watches the Ps, and steps in where a goroutine keeps others waiting.
//
// A thread that weft has stopped may hold any lock, the C library's included. So sysmon takes none but the runtime's
// innermost ones, never allocates, and never waits for another thread to answer.
#pragma once

namespace weft::detail::sysmon {

void main();

}  // namespace weft::detail::sysmon
