#include <sys/stat.h>

#include "http/file_response.hpp"
#include "http/helpers.hpp"
#include "http/random_input.hpp"
#include "support/io.hpp"

namespace weft::test {
namespace {

/// Serves the subdirectory "root", directly and under "/static/". The file "secret" is outside it.
class static_site {
 public:
  explicit static_site(const http::file_server_options& options = {}) {
    make_directory("");
    write_file("../secret", "outside");
    write_file("digits.TXT", "0123456789");
    routes_.handle("/static/{path...}", http::file_server(get_path(""), options));
    routes_.handle("/", http::file_server(get_path(""), options));
  }

  [[nodiscard]] std::string get_path(const std::string& name) const { return directory_ / ("root/" + name); }
  void make_directory(const std::string& name) const { EXPECT_EQ(::mkdir(get_path(name).c_str(), 0700), 0); }
  void write_file(const std::string& name, std::string_view data) const {
    os::create(get_path(name))->write(data).value();
  }
  void make_link(const std::string& name, const std::string& target) const {
    EXPECT_EQ(::symlink(target.c_str(), get_path(name).c_str()), 0);
  }

  [[nodiscard]] http::response send(std::string_view target, http::headers header = {},
                                    const char* method = "GET") const {
    return client_.send({}, {.method = method, .url = server_.url(target), .header = std::move(header)}).value();
  }
  /// The status and the body.
  [[nodiscard]] std::string fetch(std::string_view target, http::headers header = {}) const {
    const http::response reply = send(target, std::move(header));
    return std::to_string(reply.status) + ' ' + io::read_all(reply.body).value();
  }

 private:
  const scratch_directory directory_;
  const http::router routes_;
  const test_server server_{routes_};
  const http::client client_{{.max_redirects = 0}};
};

TEST(file_server, serves_files_with_their_media_types) {
  const static_site site({.media_types = {{"glb", "model/gltf-binary"}}});
  const std::string large = pattern(1'000'000);
  site.write_file("a b.glb", large);
  site.write_file("empty", "");
  EXPECT_EQ(site.fetch("/static/digits.TXT"), "200 0123456789");
  EXPECT_TRUE(site.fetch("/a%20b.glb") == "200 " + large);
  EXPECT_TRUE(site.fetch("/a%20b.glb", {{"Range", "bytes=1000-899999"}}) == "206 " + large.substr(1000, 899'000));
  EXPECT_EQ(site.fetch("/empty", {{"Range", "bytes=0-"}}), "200 ");
  EXPECT_EQ(site.send("/digits.TXT").header.get("Content-Type"), "text/plain; charset=utf-8");
  EXPECT_EQ(site.send("/empty").header.get("Content-Type"), "application/octet-stream");
  const http::headers header = site.send("/a%20b.glb", {}, "HEAD").header;
  EXPECT_EQ(header.get("Content-Type") + ' ' + header.get("Content-Length"), "model/gltf-binary 1000000");
  EXPECT_EQ(site.send("/empty", {}, "POST").status, 405);
}

TEST(file_server, stays_inside_its_directory) {
  const static_site site;
  site.make_directory("sub");
  site.make_link("sub/inside", "../digits.TXT");
  site.make_link("alias", "sub/");
  site.make_link("relative", "../secret");
  site.make_link("absolute", site.get_path("../secret"));
  site.make_link("parent", "sub/../..");
  site.make_link("loop", "loop");
  site.make_link("sub/index.html", "../../secret");
  site.write_file(".env", "hidden");
  ASSERT_EQ(::mkfifo(site.get_path("fifo").c_str(), 0600), 0);
  EXPECT_EQ(site.fetch("/alias/inside"), "200 0123456789");
  for (const char* target : {"/%2e%2e/secret", "/static/..%2fsecret", "/relative", "/absolute", "/parent/secret",
                             "/loop", "/sub/", "/.env", "/fifo", "/digits.TXT%00", "/digits.TXT/", "/missing"}) {
    EXPECT_EQ(site.send(target).status, 404) << target;
  }
  EXPECT_EQ(site.send('/' + std::string(5000, 'x')).status, 404);
}

TEST(file_server, serves_directories) {
  const static_site site;
  site.make_directory("sub");
  site.write_file("sub/index.html", "index");
  site.write_file("javascript:<b>&\"?", "");
  site.write_file(".env", "");
  EXPECT_EQ(site.send("/static/sub?q").header.get("Location"), "./sub/?q");
  EXPECT_EQ(site.fetch("/static/sub/"), "200 index");
  EXPECT_THAT(site.fetch("/static/"),
              EndsWith("<pre>\n<a href=\"digits.TXT\">digits.TXT</a>\n"
                       "<a href=\"javascript%3A%3Cb%3E%26%22%3F\">javascript:&lt;b&gt;&amp;&#34;?</a>\n"
                       "<a href=\"sub/\">sub/</a>\n</pre>\n"));
  const static_site unlisted({.list_directories = false, .serve_dotfiles = true});
  unlisted.write_file(".env", "visible");
  EXPECT_EQ(unlisted.send("/").status, 404);
  EXPECT_EQ(unlisted.fetch("/.env"), "200 visible");
  EXPECT_EQ(unlisted.send("/%2e%2e/secret").status, 404);
}

TEST(file_server, evaluates_preconditions) {
  const static_site site;
  const http::headers validators = site.send("/digits.TXT").header;
  const std::string tag = validators.get("ETag");
  const std::string date = validators.get("Last-Modified");
  const std::string past = "Sun, 06 Nov 1994 08:49:37 GMT";
  const http::field range{"Range", "bytes=1-"};
  for (const auto& [header, expected] :
       std::vector<std::pair<http::headers, int>>{{{{"If-None-Match", "\"x\", W/" + tag}}, 304},
                                                  {{{"If-None-Match", "\"x\""}, {"If-Modified-Since", date}}, 200},
                                                  {{{"If-Modified-Since", date}}, 304},
                                                  {{{"If-Modified-Since", past}}, 200},
                                                  {{{"If-Match", "W/" + tag}}, 412},
                                                  {{{"If-Match", "*"}, {"If-Unmodified-Since", past}}, 200},
                                                  {{{"If-Unmodified-Since", past}}, 412},
                                                  {{range, {"If-Range", tag}}, 206},
                                                  {{range, {"If-Range", date}}, 206},
                                                  {{range, {"If-Range", past}}, 200}}) {
    EXPECT_EQ(site.send("/digits.TXT", header).status, expected)
        << header.begin()->name << ' ' << header.begin()->value;
  }
  site.write_file("digits.TXT", "changed");
  EXPECT_EQ(site.fetch("/digits.TXT", {{"If-None-Match", tag}}), "200 changed");
}

TEST(file_server, serves_ranges) {
  const static_site site;
  for (const auto& [range, expected] : std::vector<http::field>{{"bytes=2-4", "206 234"},
                                                                {"Bytes= 8-99999999999999999999 ,", "206 89"},
                                                                {"bytes=-3,10-", "206 789"},
                                                                {"bytes=-30", "206 0123456789"},
                                                                {"bytes=4-2", "200 0123456789"},
                                                                {"bytes=0-,0-", "200 0123456789"},
                                                                {"items=1-2", "200 0123456789"}}) {
    EXPECT_EQ(site.fetch("/digits.TXT", {{"Range", range}}), expected) << range;
  }
  const http::response unsatisfiable = site.send("/digits.TXT", {{"Range", "bytes=10-,-0"}});
  EXPECT_EQ(std::to_string(unsatisfiable.status) + ' ' + unsatisfiable.header.get("Content-Range"), "416 bytes */10");
  const http::response reply = site.send("/digits.TXT", {{"Range", "bytes=0-1,7-"}});
  const http::multipart_reader parts({.header = reply.header, .body = reply.body});
  for (const char* expected : {"bytes 0-1/10 01", "bytes 7-9/10 789"}) {
    const http::form_part part = parts.next().value();
    EXPECT_EQ(part.header.get("Content-Range") + ' ' + io::read_all(part.body).value(), expected);
  }
  EXPECT_EQ(parts.next().error(), errc::eof);
}

TEST(file_server, fuzz_ranges_lie_inside_the_file) {
  check_property([](random_input& random) {
    const std::uint64_t file_size = 1 + random.generate_index(100);
    const std::string text =
        "bytes=" + random.generate_text({"0-", "-", ",", "1", "5-7", " ", "18446744073709551615"}, 6);
    std::uint64_t total_size = 0;
    for (const auto [offset, size] :
         detail::parse_range_field(text, file_size).value_or(std::vector<detail::byte_interval>())) {
      EXPECT_TRUE(offset < file_size && size != 0 && size <= file_size - offset) << text;
      total_size += size;
    }
    EXPECT_LE(total_size, file_size) << text;
  });
}

TEST(file_server, serve_file_works_under_compress) {
  const scratch_directory directory;
  const std::string data = pattern(200'000);
  os::create(directory / "page.html")->write(data).value();
  const test_server server(http::compress([&](const context& ctx, request& in, response_writer& out) {
    http::serve_file(ctx, in, out, directory / in.query("name"));
  }));
  const http::response reply = http::client().get({}, server.url("/?name=page.html")).value();
  EXPECT_THAT(reply.header.get("ETag"), StartsWith("W/"));
  EXPECT_TRUE(io::read_all(reply.body).value() == data);
  EXPECT_EQ(http::client().get({}, server.url("/?name=."))->status, 404);
  EXPECT_THAT(test_server(http::file_server(directory / "missing")).answer_to(get_request()),
              HasSubstr("cannot open its directory"));
}

}  // namespace
}  // namespace weft::test
