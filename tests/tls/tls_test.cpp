#include "weft/tls.hpp"

#include <gmock/gmock.h>

#include <openssl/ssl.h>

#include <array>
#include <filesystem>

#include "async/helpers.hpp"
#include "net/helpers.hpp"
#include "platform/poller.hpp"
#include "support/actor.hpp"
#include "support/io.hpp"
#include "tls/certificates.hpp"
#include "tls/openssl.hpp"
#include "tls/resumption.hpp"
#include "weft/synctest.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const certificates& files() { return certificates::get(); }
tls::config as_server() { return {.cert_file = files().server}; }
tls::config as_client() { return {.ca_file = files().authority, .server_name = "localhost"}; }

/// Both ends of a connection, before the handshake.
struct secured_pair {
  explicit secured_pair(const tls::config& client_side = as_client(), const tls::config& server_side = as_server()) {
    client = tls::client(raw.client, client_side).value();
    server = tls::server(raw.server, server_side).value();
  }

  /// What the client makes of it.
  result<tls::session> shake_hands() {
    const actor other([this] { server_session = tls::handshake(server); });
    return tls::handshake(client);
  }

  const link raw;
  net::conn client, server;
  result<tls::session> server_session = errc::failed;
};

TEST_ANYWHERE(tls, dials_and_listens_while_a_silent_client_holds_up_nobody) {
  const net::listener listener = tls::listen(net::listen("tcp", "127.0.0.1:0").value(), as_server()).value();
  const net::conn silent = net::dial("tcp", listener.address()).value();
  const actor server([&] {
    const net::conn first = listener.accept().value();
    const net::conn second = listener.accept().value();
    EXPECT_EQ(io::read_all(second).value(), "ping");
    EXPECT_EQ(second.write("pong").value(), 4U);
  });
  const net::conn client = tls::dial(listener.address(), {.ca_file = files().authority}).value();
  EXPECT_EQ(client.remote_address(), listener.address());
  EXPECT_TRUE(client.write("ping"));
  EXPECT_TRUE(client.close_write());
  EXPECT_EQ(client.write("more").error(), std::errc::broken_pipe);
  EXPECT_EQ(io::read_all(client).value(), "pong");
}

TEST_ANYWHERE(tls, tells_what_was_agreed) {
  secured_pair pair({.ca_file = files().authority, .server_name = " A.Weft.test. ", .protocols = {"one", "two"}},
                    {.cert_file = files().server, .protocols = {"two", "one"}});
  const tls::session agreed = pair.shake_hands().value();
  EXPECT_EQ(agreed.version, "TLSv1.3");
  EXPECT_EQ(agreed.cipher, "TLS_AES_128_GCM_SHA256");
  EXPECT_EQ(agreed.protocol, "two");
  EXPECT_EQ(agreed.peer_subject, "CN=server");
  EXPECT_EQ(pair.server_session->server_name, "a.weft.test");
  EXPECT_EQ(pair.server_session->peer_subject, "");
  EXPECT_EQ(tls::handshake(pair.raw.client).error(), std::errc::invalid_argument);
}

TEST(tls, needs_a_group_in_common) {
  const tls::config client_side{.groups = {"X25519", "P-256"}, .insecure_skip_verify = true};
  EXPECT_TRUE(secured_pair(client_side, {.cert_file = files().server, .groups = {"P-256"}}).shake_hands());
  EXPECT_FALSE(secured_pair(client_side, {.cert_file = files().server, .groups = {"P-384"}}).shake_hands());
}

TEST(tls, verifies_the_server) {
  const auto refusal = [](const tls::config& client_side, const tls::config& server_side = as_server()) {
    secured_pair pair(client_side, server_side);
    const error failure = pair.shake_hands().error();
    EXPECT_EQ(failure, std::errc::protocol_error);
    EXPECT_EQ(pair.client.write("secret").error(), failure);
    EXPECT_THAT(pair.server_session.error().message(), HasSubstr("the peer sent"));
    return failure.message();
  };
  const std::string& trusted = files().authority;
  EXPECT_THAT(refusal({.server_name = "localhost"}), HasSubstr("unable to get local issuer"));
  EXPECT_THAT(refusal({.ca_file = files().other_authority, .server_name = "localhost"}), HasSubstr("issuer"));
  EXPECT_THAT(refusal({.ca_file = trusted, .server_name = "a.b.weft.test"}), HasSubstr("hostname mismatch"));
  EXPECT_THAT(refusal({.ca_file = trusted, .server_name = "server"}), HasSubstr("hostname mismatch"));
  EXPECT_THAT(refusal({.ca_file = trusted, .server_name = "127.0.0.2"}), HasSubstr("IP address mismatch"));
  EXPECT_THAT(refusal(as_client(), {.cert_file = files().expired}), HasSubstr("expired"));
  EXPECT_EQ(secured_pair({.insecure_skip_verify = true}).shake_hands()->peer_subject, "");
}

TEST(tls, a_server_with_an_authority_verifies_its_clients) {
  const tls::config strict{.cert_file = files().server, .ca_file = files().authority};
  const auto seen_by_server = [&](const std::string& certificate) {
    secured_pair pair({.cert_file = certificate, .ca_file = files().authority, .server_name = "localhost"}, strict);
    static_cast<void>(pair.shake_hands());
    return pair.server_session;
  };
  EXPECT_EQ(seen_by_server(files().alice)->peer_subject, "CN=alice");
  EXPECT_EQ(seen_by_server("").error(), std::errc::protocol_error);
  EXPECT_EQ(seen_by_server(files().other_authority).error(), std::errc::protocol_error);
}

TEST(tls, names_what_is_wrong_with_a_configuration) {
  const net::listener listener = net::listen("tcp", "127.0.0.1:0").value();
  const auto refusal = [&](const tls::config& settings) { return tls::listen(listener, settings).error().message(); };
  const std::string missing = files().server + ".missing";
  EXPECT_EQ(refusal({}), "tls: a server needs a cert_file");
  EXPECT_EQ(refusal({.cert_file = missing}), "tls: cert_file " + missing + ": No such file or directory");
  EXPECT_THAT(refusal({.cert_file = files().server, .key_file = missing}), HasSubstr("key_file " + missing));
  EXPECT_THAT(refusal({.cert_file = files().server, .ca_file = missing}), HasSubstr("ca_file " + missing));
  EXPECT_THAT(refusal({.cert_file = files().server, .key_file = files().alice}), HasSubstr("holds no key for"));
  EXPECT_THAT(refusal({.cert_file = files().encrypted}), HasSubstr("is encrypted"));
  EXPECT_THAT(refusal({.cert_file = files().server, .protocols = {""}}), HasSubstr("protocol"));

  EXPECT_THAT(refusal({.cert_file = files().server, .groups = {"X25519", "none"}}), HasSubstr("group in X25519:none"));

  const net::conn raw = net::dial("tcp", listener.address()).value();
  EXPECT_EQ(tls::client(raw, {.ca_file = files().authority}).error().message(), "tls: a client needs a server_name");
  EXPECT_FALSE(tls::client(raw, {.ca_file = files().authority, .server_name = ".weft.test"}));
}

TEST_ANYWHERE(tls, both_ends_read_while_they_write_more_than_the_network_holds) {
  const secured_pair pair;
  const std::string data = pattern(std::size_t{6} << 20U);
  in_parallel(4, [&](int index) {
    const net::conn& own = index % 2 == 0 ? pair.client : pair.server;
    if (index < 2) {
      EXPECT_TRUE(io::read_all(own).value() == data);
    } else {
      const std::string_view all = data;
      const result<std::size_t> sent =
          own.write_gathered({all.substr(0, 5), "", all.substr(5, 40'000), all.substr(40'005, 7), all.substr(40'012)});
      EXPECT_EQ(sent.value(), data.size());
      EXPECT_TRUE(own.close_write());
    }
  });
}

TEST_ANYWHERE(tls, an_unread_ticket_does_not_cost_a_client_that_only_writes_its_last_bytes) {
  secured_pair pair;
  ASSERT_TRUE(pair.shake_hands());
  EXPECT_EQ(pair.raw.client.wait_readable(context().with_timeout(1ms)).error(), errc::deadline_exceeded);
  const std::string data = pattern(std::size_t{2} << 20U);
  const actor writer([&] { EXPECT_TRUE(pair.client.write(data) && pair.client.close()); });
  EXPECT_TRUE(io::read_all(pair.server).value_or("") == data);
}

TEST_ANYWHERE(tls, a_read_and_a_handshake_go_on_after_a_timeout) {
  secured_pair pair;
  std::array<char, 2> got{};
  pair.client.set_read_deadline(now() + 1ms);
  EXPECT_EQ(pair.client.read(got).error(), std::errc::timed_out);
  pair.client.set_read_deadline({});
  EXPECT_EQ(tls::handshake(context().with_timeout(1ms), pair.client).error(), errc::deadline_exceeded);
  ASSERT_TRUE(pair.shake_hands());

  EXPECT_EQ(pair.client.read(context().with_timeout(1ms), got).error(), errc::deadline_exceeded);
  EXPECT_TRUE(pair.server.write("abcd"));
  EXPECT_TRUE(pair.client.wait_readable());
  EXPECT_EQ(pair.client.read(got).value(), 2U);
  pair.client.set_read_deadline(now() - 1s);
  EXPECT_EQ(pair.client.read(got).error(), std::errc::timed_out);  // Although the rest is decrypted.
  pair.client.set_read_deadline({});
  EXPECT_EQ(pair.client.read(got).value(), 2U);
  EXPECT_EQ(std::string_view(got.data(), got.size()), "cd");
}

TEST_ANYWHERE(tls, a_write_that_was_cut_short_ends_the_output) {
  secured_pair pair;
  ASSERT_TRUE(pair.shake_hands());
  const std::string data(std::size_t{1} << 20U, 'x');
  result<std::size_t> sent = 0U;
  while (sent) {
    sent = pair.client.write(context().with_timeout(20ms), data);
  }
  EXPECT_EQ(sent.error(), errc::deadline_exceeded);
  EXPECT_LT(sent.error().transferred(), data.size());
  EXPECT_EQ(pair.client.write("x").error(), errc::deadline_exceeded);
}

TEST_ANYWHERE(tls, close_wakes_a_reader_and_tells_the_peer) {
  secured_pair pair;
  ASSERT_TRUE(pair.shake_hands());
  const parked reader([&] { EXPECT_EQ(io::read_all(pair.server).error(), errc::closed); });
  EXPECT_TRUE(pair.server.close());
  EXPECT_EQ(pair.server.close().error(), errc::closed);
  EXPECT_EQ(pair.server.write("x").error(), errc::closed);
  EXPECT_EQ(io::read_all(pair.client).value(), "");
}

TEST(tls, an_end_within_a_record_or_a_forged_record_is_an_error) {
  using namespace std::string_view_literals;
  const auto after = [](std::string_view raw) {
    secured_pair pair;
    EXPECT_TRUE(pair.shake_hands());
    EXPECT_TRUE(pair.raw.client.write(raw));
    pair.raw.client.close_write();
    return io::read_all(pair.server).error();
  };
  EXPECT_FALSE(after(""));
  EXPECT_EQ(after("\x17\x03"sv), std::errc::connection_aborted);
  EXPECT_EQ(after("\x17\x03\x03\x00\x20"sv), std::errc::connection_aborted);
  EXPECT_EQ(after("\x17\x03\x03\x00\x20-some-"sv), std::errc::connection_aborted);
  EXPECT_EQ(after("\x17\x03\x03\x00\x14-twenty-forged-bytes"sv), std::errc::protocol_error);
}

TEST_ANYWHERE(tls, runs_over_itself) {
  const secured_pair outer;
  const net::conn client = tls::client(outer.client, as_client()).value();
  const actor server([&] { EXPECT_TRUE(tls::server(outer.server, as_server())->write("twice")); });
  EXPECT_EQ(io::read_all(client).value(), "twice");
}

/// A server made of OpenSSL alone. After the handshake it has a session ticket of several records, which the test
/// sends.
class ticket_server {
 public:
  ticket_server() {
    const detail::openssl_call hidden;
    SSL_CTX_use_certificate_chain_file(context_.get(), files().server.c_str());
    SSL_CTX_use_PrivateKey_file(context_.get(), files().server.c_str(), SSL_FILETYPE_PEM);
    SSL_CTX_set_max_send_fragment(context_.get(), 512);
    SSL_CTX_set_num_tickets(context_.get(), 1);
    const auto enlarge_ticket = [](SSL* engine, void* /*argument*/) {
      const std::array<char, 1000> padding{};
      return SSL_SESSION_set1_ticket_appdata(SSL_get_session(engine), padding.data(), padding.size());
    };
    SSL_CTX_set_session_ticket_cb(context_.get(), enlarge_ticket, nullptr, nullptr);
    engine_.reset(SSL_new(context_.get()));
    SSL_set_bio(engine_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  void shake_hands(const net::conn& client) {
    const actor client_side([&] { EXPECT_TRUE(tls::handshake(client)); });
    while (run([&] { return SSL_accept(engine_.get()); }) != 1) {
      ASSERT_TRUE(raw.server.write(take_output()) && receive());
    }
    ticket = take_output();
  }

  /// Up to the client's `close_notify`, or a failure.
  std::string read_all() {
    std::string text;
    for (std::array<char, 16384> buffer{};;) {
      const int count = run([&] { return SSL_read(engine_.get(), buffer.data(), static_cast<int>(buffer.size())); });
      if (count > 0) {
        text.append(buffer.data(), static_cast<std::size_t>(count));
      } else if (count == 0 || !receive()) {
        return text;
      }
    }
  }

  const link raw;
  std::string ticket;

 private:
  template <class Call>
  static int run(Call call) {
    const detail::openssl_call hidden;
    return call();
  }

  bool receive() {
    std::array<char, 16384> buffer{};
    const auto count = static_cast<int>(raw.server.read(buffer).value_or(0U));
    return run([&] { return BIO_write(SSL_get_rbio(engine_.get()), buffer.data(), count); }) > 0;
  }

  std::string take_output() {
    std::string output(BIO_ctrl_pending(SSL_get_wbio(engine_.get())), '\0');
    run([&] { return BIO_read(SSL_get_wbio(engine_.get()), output.data(), static_cast<int>(output.size())); });
    return output;
  }

  const detail::openssl_ptr<SSL_CTX> context_{SSL_CTX_new(TLS_server_method())};
  detail::openssl_ptr<SSL> engine_;
};

TEST_ANYWHERE(tls, a_write_only_client_loses_nothing_to_another_servers_ticket) {
  ticket_server server;
  shrink_buffers(server.raw);
  const net::conn client = tls::client(server.raw.client, as_client()).value();
  server.shake_hands(client);
  const std::string data = pattern(flood);
  EXPECT_TRUE(server.raw.server.write(server.ticket));
  const actor writer([&] { EXPECT_TRUE(client.write(data) && client.close()); });
  EXPECT_TRUE(server.read_all() == data);
}

TEST_ANYWHERE(tls, a_write_waits_for_the_rest_of_a_ticket) {
  for (const bool has_reader : {false, true}) {
    ticket_server server;
    const net::conn client = tls::client(server.raw.client, as_client()).value();
    server.shake_hands(client);
    constexpr std::size_t partial_size = 600;
    ASSERT_GT(server.ticket.size(), partial_size);
    EXPECT_TRUE(server.raw.server.write(server.ticket.substr(0, partial_size)));
    const auto has_read_partial_ticket = [&] {
      EXPECT_EQ(client.wait_readable(context().with_timeout(1ms)).error(), errc::deadline_exceeded);
      return !detail::platform::is_ready(client.native_handle(), {.read = true});
    };
    EXPECT_TRUE(server.raw.client.wait_readable() && wait_until(has_read_partial_ticket));

    client.set_read_deadline(has_reader ? time_point() : now());
    const actor reader([&] {
      const error failure = io::read_all(client).error();
      EXPECT_TRUE(failure == errc::closed || (!has_reader && failure == std::errc::timed_out)) << failure;
    });
    client.set_write_deadline(now() + 1ms);
    EXPECT_EQ(client.write("late").error(), std::errc::timed_out);
    client.set_write_deadline({});
    const parked writer([&] { EXPECT_TRUE(client.write("data") && client.close()); });
    EXPECT_TRUE(server.raw.server.write(server.ticket.substr(partial_size)));
    EXPECT_EQ(server.read_all(), "data");
  }
}

TEST(tls, blames_the_peer_only_for_alerts) {
  EXPECT_TRUE(detail::is_peer_alert(ERR_PACK(ERR_LIB_SSL, 0, SSL_R_TLSV1_ALERT_UNKNOWN_CA)));
  EXPECT_FALSE(detail::is_peer_alert(ERR_PACK(ERR_LIB_SSL, 0, ERR_R_MALLOC_FAILURE)));
  EXPECT_FALSE(detail::is_peer_alert(ERR_PACK(ERR_LIB_EVP, 0, ERR_R_UNSUPPORTED)));
}

TEST(tls, chooses_a_certificate_by_name) {
  const auto get_subject = [](const std::string& name) {
    const tls::config server_side{.cert_file = files().alice, .certificates = {{files().server}, {files().exact}}};
    const result<tls::session> session =
        secured_pair({.ca_file = files().authority, .server_name = name}, server_side).shake_hands();
    return session ? session->peer_subject : session.error().message();
  };
  EXPECT_EQ(get_subject("alice.test"), "CN=alice");
  EXPECT_EQ(get_subject("Exact.weft.test"), "CN=exact");
  EXPECT_EQ(get_subject("a_b.weft.test"), "CN=server");
  EXPECT_THAT(get_subject("a_b.c.weft.test"), HasSubstr("hostname mismatch"));
}

/// Connects, and reads the server's first bytes, which its session ticket precedes.
tls::session exchange_with(const tls::dialer& dialer, const net::listener& listener) {
  const actor server([&] { EXPECT_TRUE(listener.accept()->write("hello")); });
  const net::conn client = dialer.dial(listener.address()).value();
  EXPECT_EQ(io::read_all(client).value(), "hello");
  return tls::handshake(client).value();
}

TEST_ANYWHERE(tls, a_dialer_resumes_sessions_until_the_server_reloads) {
  const scratch_directory directory;
  const std::string path = directory / "server.pem";
  const auto install = [&](const std::string& source) {
    std::filesystem::copy_file(source, path + ".new");
    std::filesystem::rename(path + ".new", path);
  };
  install(files().server);
  const net::listener listener =
      tls::listen(net::listen("tcp", "127.0.0.1:0").value(), {.cert_file = path, .reload_interval = 1ns}).value();
  const tls::dialer dialer =
      tls::dialer::load({.ca_file = files().authority, .server_name = "exact.weft.test"}).value();
  const auto connect = [&] {
    const tls::session session = exchange_with(dialer, listener);
    return session.peer_subject + (session.resumed ? " resumed" : "");
  };
  EXPECT_EQ(connect(), "CN=server");
  EXPECT_EQ(connect(), "CN=server resumed");

  install(files().encrypted);
  EXPECT_THAT(tls::reload(listener).error().message(), HasSubstr("is encrypted"));
  EXPECT_EQ(connect(), "CN=server resumed");

  install(files().exact);
  EXPECT_EQ(connect(), "CN=exact");
  EXPECT_EQ(connect(), "CN=exact resumed");
  EXPECT_EQ(tls::reload(net::listen("tcp", "127.0.0.1:0").value()).error(), std::errc::invalid_argument);
}

TEST(tls, a_ticket_key_encrypts_for_one_interval_and_decrypts_for_two) {
  synctest::run([] {
    const std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> hmac(EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
    const std::shared_ptr<EVP_MAC_CTX> mac(EVP_MAC_CTX_new(hmac.get()), EVP_MAC_CTX_free);
    const std::shared_ptr<EVP_CIPHER_CTX> cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
    using key_name = std::array<unsigned char, 16>;
    std::array<unsigned char, EVP_MAX_IV_LENGTH> iv{};
    detail::ticket_key_ring keys(1h);
    const auto encrypt = [&] {
      const detail::openssl_call hidden;
      key_name name{};
      EXPECT_EQ(keys.prepare_encryption(name.data(), iv.data(), cipher.get(), mac.get()), 1);
      return name;
    };
    const auto can_decrypt = [&](const key_name& name) {
      const detail::openssl_call hidden;
      return keys.prepare_decryption(name.data(), iv.data(), cipher.get(), mac.get()) > 0;
    };
    const key_name first = encrypt();
    sleep(59min);
    EXPECT_EQ(encrypt(), first);
    sleep(1min);
    const key_name second = encrypt();
    EXPECT_NE(second, first);
    EXPECT_TRUE(can_decrypt(first));
    sleep(1h);
    EXPECT_FALSE(can_decrypt(first));
    EXPECT_TRUE(can_decrypt(second));
  });
}

TEST(tls, tasks_wait_with_no_stack) {
  const net::listener listener = tls::listen(net::listen("tcp", "127.0.0.1:0").value(), as_server()).value();
  net::conn client;
  net::conn server;
  const tls::config client_side = as_client();
  const auto dial = [&]() -> task<> { client = (co_await async::dial_tls(listener.address(), client_side)).value(); };
  expect_stackless_wait(dial, [&] {
    server = async::accept(listener).get().value();
    EXPECT_TRUE(tls::handshake(server));
  });

  expect_stackless_wait([&] { return async::readable(server); }, [&] { EXPECT_TRUE(client.write("a")); });
  EXPECT_EQ(read_once(server), "a");
  std::string buffer(2, '-');
  expect_stackless_wait([&] { return async::read(server, buffer); }, [&] { EXPECT_TRUE(client.write("b")); });
  EXPECT_EQ(buffer, "b-");

  const std::string data = pattern(std::size_t{6} << 20U);
  const auto write = [&]() -> task<> {
    const result<std::size_t> count = co_await async::write(client, data);
    EXPECT_EQ(count.value(), data.size());
    client.close_write();
  };
  wait_group writer;
  writer.go(write);
  std::string received;
  for (std::string chunk(1 << 16, '\0'); server.wait_readable();) {
    const result<std::size_t> count = server.read(chunk);
    if (!count) {
      break;
    }
    received.append(chunk, 0, *count);
  }
  EXPECT_TRUE(received == data);
}

}  // namespace
}  // namespace weft::test
