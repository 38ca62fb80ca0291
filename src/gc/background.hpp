// The collector's own threads. They run none of the program's code and hold no P.
//
// They mark and sweep on the processors that the program leaves idle. If there are none, they run short slices until
// they and the assists together have used 25% of the processor time: with the kernel's time slices, a collector thread
// would delay the program's threads for milliseconds.
//
// The first thread, the *leader*, also drives each cycle to completion, forces one after two minutes, and returns free
// memory to the system.
#pragma once

namespace weft::detail::managed {

void start_background() noexcept;

}  // namespace weft::detail::managed
