#!/usr/bin/env bash
# service.sh SERVICE: weft's server against curl and openssl s_client, and its client against nginx, all on loopback.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

service=$1
PATH=$PATH:/usr/sbin
export no_proxy='*'
cd "$scratch"

servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# await COMMAND...
await() {
  local limit=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < limit)) || fail "it never came about that: $*"
    sleep 0.02
  done
}

# start NAME OPTION...
# Sets $url and $pid. What it prints goes to NAME.log. It dies with this script.
start() {
  : >"$1.log"
  setpriv --pdeathsig KILL "$service" "${@:2}" 127.0.0.1:0 >>"$1.log" 2>&1 &
  pid=$!
  servers+=("$pid")
  await grep -q '^serving' "$1.log"
  url=$(sed -n 's/^serving //p' "$1.log")
}

# expect_http STATUS CURL_ARGUMENT...
# Leaves the body in the file `body`.
expect_http() {
  expect_status 0 curl -qsS --cacert cert.pem -o body -w '%{http_code}\n' "${@:2}"
  echo "$1" | expect_output
}

expect_status 0 openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
  -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem
mkdir www
head -c 5000000 /dev/urandom >www/large

expect_status 2 "$service"
expect_status 1 "$service" --cert missing.pem 127.0.0.1:0
expect_line "$err" 'cert_file missing.pem: No such file'

start plain --profiles --files www
plain=$url plain_pid=$pid
start secure --cert cert.pem --key key.pem --files www
secure=$url

for base in "$plain" "$secure"; do
  expect_http 201 -X PUT -d hello "$base/items/a%20b"
  expect_http 200 --http1.0 "$base/items/a%20b"
  [[ $(<body) == hello ]] || fail "the item came back as $(<body)"
  expect_http 200 --head "$base/items/a%20b"
  expect_line body '^[Cc]ontent-[Ll]ength: 5'
  expect_http 404 "$base/items/none"
  expect_http 405 -X POST "$base/items/none"
  expect_http 200 --compressed "$base/"
  expect_line body '^</script>$'
  expect_http 204 -F file=@www/large "$base/upload"
  expect_http 200 "$base/files/large"
  cmp body www/large
  expect_http 206 --range 1000000- "$base/files/large"
  cmp --ignore-initial=0:1000000 body www/large
  expect_http 413 -T www/large "$base/items/large"
  expect_http 431 --http1.1 -H "Long: $(head -c 70000 /dev/zero | tr '\0' x)" "$base/items/none"
  for framing in 'Expect: 100-continue' 'Transfer-Encoding: chunked'; do
    expect_http 200 -H "$framing" --data-binary @www/large "$base/echo"
    cmp body www/large
  done
  expect_status 0 curl -qsS --cacert cert.pem -w ' %{num_connects}\n' "$base/items/a%20b" "$base/items/a%20b"
  printf 'hello 1\nhello 0\n' | expect_output
done

for version in 1.1 2; do
  expect_status 0 curl -qsS --cacert cert.pem "--http$version" -w ' %{http_version}\n' "$secure/items/a%20b"
  echo "hello $version" | expect_output
done
# Windows of 16 KiB in both the stream and the connection.
expect_status 0 nghttp --no-verify-peer -w 14 -W 14 -d www/large "$secure/echo"
cmp "$out" www/large
expect_status 0 h2load -n 400 -c 2 -m 50 "$secure/items/a%20b"
expect_line "$out" '^status codes: 400 2xx'

expect_http 404 "$secure/debug/pprof/"
expect_http 200 "$plain/debug/pprof/goroutine?debug=2"
expect_line body '^goroutine [0-9]+ \[IO wait'
expect_http 200 "$plain/debug/pprof/trace"
[[ -s body ]] || fail "the trace is empty"
if go=$(command -v "${WEFT_GO:-go}"); then
  for profile in goroutine 'profile?seconds=1' 'block?seconds=1'; do
    expect_status 0 env CGO_ENABLED=0 GOTOOLCHAIN=local PPROF_TMPDIR="$scratch" \
      "$go" tool pprof -top "$plain/debug/pprof/$profile"
    expect_line "$out" '^Type: (goroutine|cpu|delay)$'
  done
  # Code without a name must not make pprof ask for one: it would POST, and the pages are mounted for GET.
  strip -o stripped "$service"
  service=./stripped start stripped --profiles
  expect_status 0 env CGO_ENABLED=0 GOTOOLCHAIN=local PPROF_TMPDIR="$scratch" \
    "$go" tool pprof -top "$url/debug/pprof/goroutine"
  expect_line "$out" ' \[stripped\]$'
fi

# s_client waits for the server's end, and fails unless that is announced.
s_client() {
  printf 'GET /items/a%%20b HTTP/1.0\r\n\r\n' |
    openssl s_client -connect "${secure#https://}" -CAfile cert.pem -verify_return_error -ign_eof "$@"
}
for version in 2 3; do
  expect_status 0 s_client "-tls1_$version" -sess_out session.pem
  expect_line "$out" "^New, TLSv1.$version"
  expect_line "$out" 'hello'
  expect_status 0 s_client "-tls1_$version" -sess_in session.pem
  expect_line "$out" "^Reused, TLSv1.$version"
done
expect_status 1 s_client -tls1_1 -cipher 'ALL:@SECLEVEL=0'
expect_line "$err" 'alert protocol version'
expect_status 1 s_client -tls1_2 -cipher ECDHE-ECDSA-AES128-SHA
await grep -q 'no shared cipher' secure.log

# nginx cannot be told to choose a port. It is given one that is taken on 127.0.0.1, which no dialler will then pick,
# at other addresses of loopback.
port=${plain##*:}
expect_status 0 openssl req -x509 -key key.pem -days 1 -subj /CN=nginx -addext subjectAltName=IP:127.0.0.3 -out nginx.pem
cat >nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
  log_format brief '\$connection \$request \$status';
  access_log access.log brief;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {
    listen 127.0.0.2:$port; listen 127.0.0.3:$port ssl http2;
    ssl_certificate nginx.pem; ssl_certificate_key key.pem;
    root www; log_not_found off; dav_methods PUT; client_max_body_size 10m; keepalive_requests 3;
    location = /moved { return 302 /large; }
    location = /chunked { alias www/large; sub_filter_types *; sub_filter 'is not in the file' ''; }
    location = /word { return 200 "nginx\n"; }
  }
}
END
setpriv --pdeathsig KILL nginx -e stderr -p "$scratch" -c nginx.conf &
servers+=($!)
await test -s nginx.pid

for backend in "http://127.0.0.2:$port" "https://127.0.0.3:$port"; do
  start relay --ca nginx.pem --backend "$backend/"
  : >access.log
  for path in large chunked moved; do
    expect_http 200 "$url/relay/$path"
    cmp body www/large
  done
  await grep -q 'GET /moved' access.log
  (($(head -n 3 access.log | cut -d ' ' -f 1 | uniq | wc -l) == 1)) || fail "no connection was reused: $(<access.log)"
  for framing in 'Expect:' 'Transfer-Encoding: chunked'; do
    expect_http 201 -H "$framing" -T www/large "$url/relay/copy"
    cmp www/copy www/large
    rm www/copy
  done
  expect_http 404 --head "$url/relay/none"
done

start front --ca cert.pem --backend "http://127.0.0.2:$port" --backend "https://127.0.0.3:$port" --backend "$secure"
expect_http 200 "$url/gather/word?ms=60000"
expect_line body "^http://127.0.0.2:$port 200 nginx$"
expect_line body "^https://127.0.0.3:$port failed: .*certificate verify failed"
expect_line body "^$secure 404 "
expect_http 200 "$url/gather/events?ms=50"
expect_line body "^$secure failed: context deadline exceeded$"
expect_http 400 "$url/gather/word?ms=soon"

# A stream that is under way ends properly when the service stops.
: >events
curl -qsSN "$plain/events" >>events &
listening=$!
await grep -q 'data: 1' events
kill -TERM "$plain_pid"
wait "$listening" || fail "the stream was broken off"
expect_line events '^data: end$'
wait "$plain_pid" || fail "the service did not stop gracefully: $(<plain.log)"
expect_line plain.log '^stopped: .*signal received$'
