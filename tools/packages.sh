# shellcheck shell=bash disable=SC2034,SC2154  # It shares its variables with `dev`.
# Sourced by `dev`: what the commands depend on, and how they get it.

go_version=1.26
build_packages=(g++ cmake ninja-build zlib1g-dev libprotozero-dev)
http_packages=(libssl-dev libboost1.81-dev libidn2-dev libpsl-dev libnghttp2-dev)
test_packages=(libgtest-dev libgmock-dev libsqlite3-dev "${http_packages[@]}" spin)
test_packages+=(git pkg-config redis-tools curl nghttp2-client openssl gdb)
test_packages+=(libjemalloc2 libtcmalloc-minimal4)
test_packages+=(nlohmann-json3-dev liblua5.4-dev libcurl4-openssl-dev libpython3-dev libpq-dev libxml2)
bench_packages=(python3 libboost-fiber1.81-dev "${http_packages[@]}" libgc-dev)
sanitizer_packages=(clang-22 libclang-rt-22-dev llvm-22)

have() { command -v "$1" >/dev/null; }

have_header() { [[ -f /usr/include/$1 || -f /usr/local/include/$1 ]]; }

# Looks for what a package provides, not for the package, so that other systems can pass too.
installed() {
  case $1 in
    g++) have "${CXX:-c++}" ;;
    ninja-build) have ninja ;;
    libgtest-dev) have_header gtest/gtest.h ;;
    libgmock-dev) have_header gmock/gmock.h ;;
    libgc-dev) have_header gc.h ;;
    libsqlite3-dev) have_header sqlite3.h ;;
    libprotozero-dev) have_header protozero/pbf_writer.hpp ;;
    nlohmann-json3-dev) have_header nlohmann/json.hpp ;;
    liblua5.4-dev) have_header lua5.4/lua.hpp || have_header lua.hpp ;;
    libcurl4-openssl-dev) have curl-config ;;
    libpython3-dev) compgen -G '/usr/include/python3*/Python.h' >/dev/null ;;
    libpq-dev) have_header postgresql/libpq-fe.h || have_header libpq-fe.h ;;
    libxml2) /sbin/ldconfig -p | grep -F libxml2.so >/dev/null ;; # For the PostgreSQL server, with ICU.
    zlib1g-dev) have_header zlib.h ;;
    libclang-rt-22-dev) have clang-22 && [[ -f $(clang-22 -print-resource-dir)/include/sanitizer/asan_interface.h ]] ;;
    libboost-fiber1.81-dev) /sbin/ldconfig -p | grep -F libboost_fiber >/dev/null ;;
    libjemalloc2) /sbin/ldconfig -p | grep -F libjemalloc.so.2 >/dev/null ;;
    libtcmalloc-minimal4) /sbin/ldconfig -p | grep -F libtcmalloc_minimal.so.4 >/dev/null ;;
    libssl-dev) have_header openssl/ssl.h ;;
    libboost1.81-dev) have_header boost/beast.hpp ;;
    libidn2-dev) have_header idn2.h ;;
    libnghttp2-dev) have_header nghttp2/nghttp2.h ;;
    nghttp2-client) have nghttp && have h2load ;;
    libpsl-dev) have_header libpsl.h ;;
    libc++-22-dev) [[ -f /usr/lib/llvm-22/include/c++/v1/vector ]] ;;
    libc++abi-22-dev) [[ -f /usr/lib/llvm-22/lib/libc++abi.so ]] ;;
    googletest) [[ -f /usr/src/googletest/CMakeLists.txt ]] ;;
    qemu-user) have qemu-aarch64 ;;
    python3-typeshed) have mypy && mypy --cache-dir /dev/null -c 'import gdb.printing' >/dev/null ;;
    redis-tools) have redis-cli && have redis-benchmark ;;
    llvm-22) have llvm-symbolizer-22 ;;
    *) have "$1" ;;
  esac
}

# need PACKAGE...
need() {
  local package missing=() as_root=()
  for package; do
    installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local advice="as root, run: apt-get update && apt-get install ${missing[*]}"
  have apt-get || die "install your system's equivalent of these Debian packages: ${missing[*]}"
  if ((EUID != 0)); then
    if ! have sudo || { [[ ! -t 0 ]] && ! sudo -n true 2>/dev/null; }; then
      die "packages are missing; $advice"
    fi
    as_root=(sudo)
  fi
  step "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || echo "dev: trying with the package lists as they are" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2 ||
    die "the installation failed; $advice"
}

# fetch_from_conda_forge FOLDER PACKAGE...
# Installs them in build/FOLDER, unless that has been done.
fetch_from_conda_forge() {
  local prefix=$root/build/$1
  [[ $(cat "$prefix/fetched" 2>/dev/null) != "${*:2}" ]] || return 0
  have micromamba || die "put micromamba on the PATH, which will then fetch this from conda-forge: ${*:2}"
  step "fetching ${*:2}"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >&2 ||
    die "could not fetch ${*:2} from conda-forge"
  echo "${*:2}" >"$prefix/fetched"
}

# fetch_from_debian ARCHITECTURE FOLDER PACKAGE...
# Unpacks them in build/FOLDER, without their shared libraries. The system's own lists stay as they are.
fetch_from_debian() {
  local archive prefix=$root/build/$2
  local state=$prefix/apt
  local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$state" -o "Dir::State::status=/dev/null" -o "Dir::Cache=$state")
  [[ $(cat "$prefix/fetched" 2>/dev/null) != "${*:3}" ]] || return 0
  step "fetching ${*:3} for $1"
  rm -rf "$prefix"
  mkdir -p "$state/lists/partial"
  (cd "$state" && "${apt[@]}" update && "${apt[@]}" download "${@:3}") >&2 || die "could not fetch ${*:3} for $1"
  for archive in "$state"/*.deb; do
    dpkg-deb --extract "$archive" "$prefix"
  done
  find "$prefix" -name '*.so' -type l -delete
  rm -r "$state"
  echo "${*:3}" >"$prefix/fetched"
}

# Prints the path of a Go of the right version, which it first installs under build/ if it must.
find_go() {
  if have go && [[ $(go version) == *" go$go_version"[.\ ]* ]]; then
    command -v go
    return
  fi
  fetch_from_conda_forge go "go-nocgo=$go_version"
  echo "$root/build/go/bin/go"
}

# Puts nginx on the PATH. Installing its package would start a web server, so that is only unpacked.
find_nginx() {
  PATH=$PATH:/usr/sbin:$root/build/nginx/usr/sbin
  have nginx && return
  have dpkg || die "put nginx on the PATH"
  fetch_from_debian "$(dpkg --print-architecture)" nginx nginx
}

# Likewise the PostgreSQL server, in the version of libpq.
find_postgres() {
  local version
  version=$(pg_config --version | grep -Eo '[0-9]+' | sed -n 1p)
  PATH=$PATH:$(pg_config --bindir):$root/build/postgres/usr/lib/postgresql/$version/bin
  have initdb && return
  have dpkg || die "put PostgreSQL's initdb on the PATH"
  fetch_from_debian "$(dpkg --print-architecture)" postgres "postgresql-$version"
}

# Likewise promtool, whose package has the Prometheus server.
find_promtool() {
  PATH=$PATH:$root/build/promtool/usr/bin
  have promtool && return
  have dpkg || die "put promtool on the PATH"
  fetch_from_debian "$(dpkg --print-architecture)" promtool prometheus
}
