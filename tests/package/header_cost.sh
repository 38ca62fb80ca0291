#!/usr/bin/env bash
# header_cost.sh: <weft/weft.hpp> gives the compiler less to read than Boost.Fiber's header, and none of the parts'
# dependencies. Size stands in for time, which a busy machine cannot measure. The headers also compile as C++26.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

preprocess=("$CXX" -std=c++23 -I "$source_dir/include" -x c++ /dev/null)
ours=$("${preprocess[@]}" -E -P -include weft/weft.hpp | tr -d ' \n' | wc -c)
theirs=$("${preprocess[@]}" -E -P -include boost/fiber/all.hpp | tr -d ' \n' | wc -c)
((ours < theirs)) || fail "<weft/weft.hpp> comes to $ours bytes, and <boost/fiber/all.hpp> to $theirs"

for header in "$source_dir"/include/weft/*.hpp; do
  preprocess+=(-include "$header")
done
expect_status 0 "${preprocess[@]}" -M
! grep -E '/(boost|openssl|protozero)/' "$out" || fail "a public header includes a private dependency"

expect_status 0 "${preprocess[@]}" -std=c++26 -fsyntax-only -Wall -Wextra -Wpedantic -Werror
