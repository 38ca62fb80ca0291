/* Redirects `errno` to an accessor whose result no compiler may reuse. This file is also C. */
#pragma once

#include <errno.h>  // NOLINT(modernize-deprecated-headers)

#ifndef __ASSEMBLER__

#ifdef __cplusplus
extern "C" __attribute__((visibility("default"))) int* weft_errno_location() noexcept;
#else
int* weft_errno_location(void);
#endif

#undef errno
#define errno (*weft_errno_location())  // NOLINT(readability-identifier-naming)

#endif
