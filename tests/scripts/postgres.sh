#!/usr/bin/env bash
# postgres.sh EXAMPLE: runs examples/postgres against a PostgreSQL server of its own, on a Unix socket.
export TMPDIR=/tmp # The server's user must reach the socket, whose path is limited to 107 bytes.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

example=$1
server_directory=$scratch/server
log=$scratch/log
connection="host=$server_directory port=5432 user=weft dbname=postgres"

PATH=$PATH:$(pg_config --bindir)
initdb=$(command -v initdb) || fail "initdb is not on the PATH; ./dev test unpacks it"
bin_directory=$(dirname "$(realpath "$initdb")")
mkdir "$server_directory"

# PostgreSQL refuses to run as root, and another user may have no access to a server that was unpacked in build/.
launch=(setpriv --pdeathsig QUIT)
if ((EUID == 0)); then
  launch+=(--reuid nobody --regid "$(id -g nobody)" --clear-groups)
  chmod 711 "$scratch"
  chown nobody "$server_directory"
  if ! "${launch[@]}" test -x "$initdb"; then
    cp -a "${bin_directory%/lib/postgresql/*}" "$scratch/usr"
    chmod -R a+rX "$scratch/usr"
    bin_directory=$scratch/usr/lib/postgresql/${bin_directory##*/lib/postgresql/}
  fi
fi
cd "$server_directory"

expect_status 0 "${launch[@]}" "$bin_directory/initdb" --pgdata data --username weft --auth trust --no-sync
"${launch[@]}" "$bin_directory/postgres" -D data -p 5432 -k "$server_directory" -c listen_addresses= -c fsync=off \
  -c jit=off 2>"$log" &
server=$!

# wait_for_output EXPECTED SQL
wait_for_output() {
  until [[ $("$example" "$connection" "$2" 2>"$err") == "$1" ]]; do
    kill -0 "$server" || fail "the server ended: $(cat "$log")"
    sleep 0.05
  done
}

test_prints_rows_in_argument_order() {
  expect_status 0 "$example" "$connection" "select 'slow', pg_sleep(0.05)::text = ''" \
    'select n, n * n from generate_series(2, 3) n' "select length('$(printf '%0100000d' 0)')"
  printf 'slow\tt\n2\t4\n3\t9\n100000\n' | expect_output
}

test_shares_four_connections() {
  local statements=()
  for _ in {1..40}; do statements+=('select pg_backend_pid()'); done
  expect_status 0 "$example" "$connection" "${statements[@]}"
  (($(wc -l <"$out") == 40 && $(sort -u "$out" | wc -l) <= 4)) || fail "unexpected backends: $(cat "$out")"
}

test_cancels_the_statement_on_the_server() {
  local count_sleepers="select count(*) from pg_stat_activity where wait_event = 'PgSleep'" client status=0
  "$example" "$connection" 'select pg_sleep(600)' 'select pg_sleep(600)' 2>"$scratch/client" &
  client=$!
  wait_for_output 2 "$count_sleepers"
  kill -TERM "$client"
  wait "$client" || status=$?
  ((status == 1)) || fail "the cancelled client ended with status $status"
  expect_line "$scratch/client" '^postgres: context canceled$'
  wait_for_output 0 "$count_sleepers"
  expect_line "$log" 'canceling statement due to user request'
}

test_reports_errors() {
  expect_status 1 "$example" "$connection" 'select pg_sleep(600)' 'select 1 / 0'
  expect_line "$err" '^postgres: ERROR: +division by zero$'
  expect_status 1 "$example" "$connection" 'copy (select 1) to stdout'
  expect_line "$err" '^postgres: unsupported response PGRES_COPY_OUT$'
  expect_status 1 "$example" "host=$scratch/missing" 'select 1'
  expect_line "$err" '^postgres: connection to server on socket .* failed'
  expect_status 2 "$example" "$connection"
}

wait_for_output 1 'select 1'
test_prints_rows_in_argument_order
test_shares_four_connections
test_cancels_the_statement_on_the_server
test_reports_errors
kill -INT "$server"
wait "$server"
