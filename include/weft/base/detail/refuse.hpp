// `= WEFT_REFUSE("why")` deletes an overload that catches a common mistake. The compiler then reports that one
// function, not every candidate and why it failed, and a `requires` expression is still simply false.
//
// A reason is C++26, which GCC and Clang accept in C++23 too. GCC does not warn of it in a macro of a system header.
#pragma once

#ifdef __clang__
#define WEFT_REFUSE(reason)        \
  _Pragma("clang diagnostic push") \
      _Pragma("clang diagnostic ignored \"-Wc++26-extensions\"") delete (reason)_Pragma("clang diagnostic pop")
#else
#pragma GCC system_header
#define WEFT_REFUSE(reason) delete (reason)
#endif
