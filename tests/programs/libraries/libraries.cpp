// Real libraries give the same results in goroutines with default options as on a thread. The scenarios for JSON,
// SQLite, Lua and Python each need more than 256 KiB of stack. The others test the recipes of docs/libraries.md.
#include <Python.h>
#include <curl/curl.h>
#include <sqlite3.h>

#include <chrono>
#include <functional>
#include <lua.hpp>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>

#include "support/scenario.hpp"
#include "weft/io.hpp"
#include "weft/net.hpp"
#include "weft/weft.hpp"

namespace {

using namespace std::chrono_literals;
using weft::test::require;

/// Calls `compute` on a thread, and then in several goroutines at once.
void expect_same_result(const std::string& expected, const std::function<std::string()>& compute) {
  const auto check_result = [&] {
    const std::string actual = compute();
    require(actual == expected, (expected + ", but the result is " + actual).c_str());
  };
  std::thread(check_result).join();
  weft::wait_group goroutines;
  for (int index = 0; index < 8; ++index) {
    goroutines.go(check_result);
  }
}

void test_json() {
  const std::string text = std::string(5000, '[') + std::string(5000, ']');
  expect_same_result(text, [&] { return nlohmann::json::parse(text).dump(); });
}

void test_sqlite() {
  std::string sql = "SELECT 1";
  for (int term_count = 1; term_count < 990; ++term_count) {
    sql += " + 1";
  }
  expect_same_result("990", [&] {
    sqlite3* database = nullptr;
    require(sqlite3_open(":memory:", &database) == SQLITE_OK, "an open database");
    const weft::defer close{[&] { sqlite3_close(database); }};
    std::string value;
    const auto store_value = [](void* output, int /*column_count*/, char** values, char** /*names*/) {
      *static_cast<std::string*>(output) = values[0];
      return 0;
    };
    require(sqlite3_exec(database, sql.c_str(), store_value, &value, nullptr) == SQLITE_OK, "a valid query");
    return value;
  });
}

void test_lua() {
  expect_same_result("C stack overflow", [] {
    const std::unique_ptr<lua_State, void (*)(lua_State*)> state(luaL_newstate(), lua_close);
    luaL_openlibs(state.get());
    luaL_dostring(state.get(), R"(
        local function recurse() return (string.gsub("x", "x", recurse)) end
        return select(2, pcall(recurse)):match("C stack overflow"))");
    const char* const message = lua_tostring(state.get(), -1);
    return std::string(message != nullptr ? message : "nil");
  });
}

void serve_greetings(const weft::net::listener& listener) {
  while (const weft::result<weft::net::conn> client = listener.accept()) {
    const weft::io::buffered_reader request(*client);
    while (request.read_line().value().size() > 2) {
    }
    client->write(std::string_view("HTTP/1.0 200 OK\r\n\r\nhello")).value();
  }
}

std::size_t append_after_wait(char* data, std::size_t size, std::size_t count, void* output) {
  weft::sleep(1ms);
  static_cast<std::string*>(output)->append(data, size * count);
  return size * count;
}

void test_curl() {
  require(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK, "curl to initialise");
  const weft::net::listener listener = weft::net::listen("tcp", "127.0.0.1:0").value();
  weft::wait_group server;
  server.go([&] { serve_greetings(listener); });
  const std::string url = "http://" + listener.address();
  expect_same_result("hello", [&] {
    const std::unique_ptr<CURL, void (*)(CURL*)> transfer(curl_easy_init(), curl_easy_cleanup);
    std::string body;
    curl_easy_setopt(transfer.get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(transfer.get(), CURLOPT_PROXY, "");
    curl_easy_setopt(transfer.get(), CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer.get(), CURLOPT_WRITEFUNCTION, append_after_wait);
    curl_easy_setopt(transfer.get(), CURLOPT_WRITEDATA, &body);
    const CURLcode status = curl_easy_perform(transfer.get());
    return status == CURLE_OK ? body : curl_easy_strerror(status);
  });
  listener.close();
}

void test_openmp() {
  expect_same_result("190", [] {
    const weft::thread_lock stay_on_thread;
    int sum = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : sum)
    for (int index = 0; index < 20; ++index) {
      weft::sleep(100us);
      sum += index;
    }
    return std::to_string(sum);
  });
}

PyObject* sleep_without_gil(PyObject* /*self*/, PyObject* /*arguments*/) {
  PyThreadState* const state = PyEval_SaveThread();
  weft::sleep(200us);
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

void start_python() {
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.site_import = 0;
  require(PyStatus_Exception(Py_InitializeFromConfig(&config)) == 0, "Python to initialise");
  PyConfig_Clear(&config);
  PyEval_SaveThread();
}

/// Returns the string that `script` assigns to `output`. The script may call `weft_sleep()`.
std::string run_python(const char* script) {
  static PyMethodDef sleep_method{"weft_sleep", sleep_without_gil, METH_NOARGS, nullptr};
  using object = std::unique_ptr<PyObject, void (*)(PyObject*)>;
  const weft::thread_lock stay_on_thread;
  const PyGILState_STATE gil = PyGILState_Ensure();
  const weft::defer release_gil{[gil] { PyGILState_Release(gil); }};
  const object globals(Py_BuildValue("{sN}", "weft_sleep", PyCFunction_New(&sleep_method, nullptr)), Py_DecRef);
  if (!object(PyRun_String(script, Py_file_input, globals.get(), globals.get()), Py_DecRef)) {
    PyErr_Print();
    return "an exception";
  }
  return PyUnicode_AsUTF8(PyDict_GetItemString(globals.get(), "output"));
}

void test_python() {
  start_python();
  expect_same_result("RecursionError", [] {
    return run_python(R"(
def recurse(_):
    return sorted([0], key=recurse)
try:
    recurse(0)
except RecursionError as error:
    output = type(error).__name__
)");
  });
}

void test_python_gil() {
  start_python();
  expect_same_result("10", [] {
    return run_python(R"(
import _thread
local = _thread._local()
local.count = 0
ident = _thread.get_ident()
for _ in range(10):
    weft_sleep()
    local.count += _thread.get_ident() == ident
output = str(local.count)
)");
  });
}

/// As a logging library keeps it.
thread_local std::string logging_context;

void test_logging_context() {
  expect_same_result("unchanged", [] {
    const weft::thread_lock stay_on_thread;
    const std::string request_id = std::to_string(weft::goroutine_id());
    logging_context = request_id;
    weft::sleep(1ms);
    return logging_context == request_id ? "unchanged" : "overwritten";
  });
}

}  // namespace

int main(int argc, char** argv) {
  return weft::test::run_scenario(argc, argv,
                                  {
                                      {"json", test_json},
                                      {"sqlite", test_sqlite},
                                      {"lua", test_lua},
                                      {"curl", test_curl},
                                      {"openmp", test_openmp},
                                      {"python", test_python},
                                      {"python_gil", test_python_gil},
                                      {"logging_context", test_logging_context},
                                  });
}
