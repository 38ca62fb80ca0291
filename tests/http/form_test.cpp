#include "http/helpers.hpp"
#include "http/parameters.hpp"
#include "http/random_input.hpp"
#include "support/io.hpp"

namespace weft::test {
namespace {

request make_form_request(io::reader body, const char* type = "multipart/form-data; boundary=\"B\"") {
  return {.method = "POST", .url = "/?a=query", .header = {{"Content-Type", type}}, .body = std::move(body)};
}

std::string format_part(const std::string& parameters, const std::string& contents) {
  return "--B\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + contents + "\r\n";
}

/// The contents of each part, and then the message of the error that ended the input.
std::vector<std::string> read_parts(io::reader body) {
  const http::multipart_reader parts(make_form_request(std::move(body)));
  for (std::vector<std::string> contents;;) {
    const result<http::form_part> part = parts.next();
    const result<std::string> text = part ? io::read_all(part->body) : part.error();
    contents.push_back(text ? *text : text.error().message());
    if (!text) {
      return contents;
    }
  }
}

const std::string eof_message = error(errc::eof).message();

TEST(form, decodes_urlencoded_bodies) {
  const request in = make_form_request("a=1+2&b=50%&&a=%C3%A9", "Application/X-WWW-Form-Urlencoded ; charset=UTF-8");
  const http::form form = http::parse_form(in).value();
  EXPECT_EQ(form.values("a"), (std::vector<std::string>{"1 2", "é", "query"}));
  EXPECT_EQ(form.value("b"), "50%");
  EXPECT_EQ(form.value("missing"), "");
  EXPECT_EQ(form.file("a").error(), std::errc::no_such_file_or_directory);
  EXPECT_EQ(http::parse_form(request{.url = "/?a=1"})->value("a"), "1");
  EXPECT_EQ(http::parse_form(make_form_request("{}", "application/json")).error(), std::errc::not_supported);
}

TEST_ANYWHERE(form, keeps_large_files_out_of_memory) {
  const scratch_directory directory;
  const std::string large = pattern(200'000);
  const std::string body =
      format_part("name=a", "text") + format_part("name=f; filename=\"small\"\r\nContent-Type: image/png", "png") +
      format_part("name=f; filename=first", large) + format_part("name=f; filename=second", large + '!') +
      format_part("name=none; filename=\"\"", "") + "--B--\r\n";
  http::form_options options{.max_memory_size = 1000, .temporary_directory = directory / "."};
  const std::vector<http::form_file> files = http::parse_form(make_form_request(body), options)->files("f");
  ASSERT_EQ(files.size(), 3U);
  EXPECT_EQ(files[0].filename + ' ' + files[0].content_type + ' ' + *io::read_all(files[0].body),
            "small image/png png");
  EXPECT_TRUE(*io::read_all(files[2].body) == large + '!');
  EXPECT_TRUE(*io::read_all(files[1].body) == large);
  EXPECT_EQ(files[1].size, large.size());
  EXPECT_EQ(::rmdir((directory / "").c_str()), 0) << "the temporary file has a name";
  EXPECT_THAT(http::parse_form(make_form_request(body), options).error().message(), HasSubstr("temporary file"));
  const http::form form = http::parse_form(make_form_request(body)).value();
  EXPECT_EQ(form.value("a"), "text");
  EXPECT_FALSE(form.file("none"));
}

TEST(form, rejects_input_past_its_limits) {
  const auto get_error = [](const request& in) {
    const error failure = http::parse_form(in, {.max_text_size = 8, .max_field_count = 2}).error();
    EXPECT_TRUE(!failure || failure == errc::too_long);
    return failure.message();
  };
  const char* const urlencoded = "application/x-www-form-urlencoded";
  const std::string part = format_part("name=a", "123");
  EXPECT_EQ(get_error(make_form_request("a=1&b=23", urlencoded)), "");
  EXPECT_THAT(get_error(make_form_request("a=1&b=234", urlencoded)), HasSubstr("max_text_size"));
  EXPECT_THAT(get_error(make_form_request("a&b&c", urlencoded)), HasSubstr("max_field_count"));
  EXPECT_EQ(get_error(make_form_request(part + part + "--B--")), "");
  EXPECT_THAT(get_error(make_form_request(part + part + part)), HasSubstr("max_field_count"));
  EXPECT_THAT(get_error(make_form_request(format_part("name=a", "12345678") + part)), HasSubstr("max_text_size"));
  EXPECT_THAT(get_error(make_form_request(format_part(std::string(20'000, 'x'), ""))), HasSubstr("16 KiB"));
}

TEST(multipart, filename_names_no_directory) {
  for (const auto& [parameter, expected] : std::vector<http::field>{{R"(filename="../../a;b.txt")", "a;b.txt"},
                                                                    {R"(FILENAME="C:\dir\new \"1\"")", "new \"1\""},
                                                                    {"filename=..", "_"},
                                                                    {"filename=x; filename*=utf-8''%C3%A9%00", "é_"}}) {
    EXPECT_EQ(http::multipart_reader(make_form_request(format_part(parameter, ""))).next()->filename, expected);
  }
}

TEST(multipart, accepts_the_syntax_that_go_accepts) {
  using contents = std::vector<std::string>;
  EXPECT_EQ(read_parts("preamble\n--B \t\nA: 1\n 2\n\none\r\n--B\n\n\n--B--epilogue"),
            (contents{"one\r", "", eof_message}));
  EXPECT_EQ(read_parts("--B\r\n\r\n--B\r\n\r\n\r\n--Bx\n--B\r\n--B--"), (contents{"", "\r\n--Bx\n--B", eof_message}));
  EXPECT_EQ(read_parts("--B--\r\n"), contents{eof_message});
  EXPECT_THAT(read_parts("--B\r\nnot a field\r\n\r\n").back(), HasSubstr("not a field"));
  EXPECT_THAT(read_parts("--B text\r\n\r\n").back(), HasSubstr("text follows a boundary"));
  EXPECT_THAT(http::multipart_reader(make_form_request("", "multipart/mixed")).next().error().message(),
              HasSubstr("needs a boundary"));
}

TEST(multipart, next_skips_an_unread_part) {
  const http::multipart_reader parts(
      make_form_request(format_part("name=a", pattern(100'000)) + format_part("name=b", "second") + "--B--"));
  const http::form_part first = parts.next().value();
  EXPECT_EQ(io::read_all(parts.next()->body).value(), "second");
  EXPECT_EQ(io::read_all(first.body).error(), errc::closed);
  EXPECT_EQ(parts.next().error(), errc::eof);
}

TEST(multipart, fuzz_result_is_independent_of_fragmentation) {
  check_property([](random_input& random) {
    std::vector<std::string> expected(random.generate_index(4));
    std::string body;
    for (std::string& contents : expected) {
      contents = random.generate_text({"\r", "\n", "-", "\r\n--Bx", "\r\n--B-x", "x--B--", "data"}, 12);
      body += format_part("name=a", contents);
    }
    body += "--B--";
    expected.push_back(eof_message);
    EXPECT_EQ(read_parts(random.make_fragmented_reader(body)), expected);
    EXPECT_THAT(read_parts(body.substr(0, random.generate_index(body.size()))).back(), HasSubstr("ends before"));
    body = random.mutate(body);
    EXPECT_EQ(read_parts(random.make_fragmented_reader(body)), read_parts(body));
  });
}

TEST(multipart, fuzz_quoted_parameters_round_trip) {
  check_property([](random_input& random) {
    const std::string value = random.generate_text({"a", ";", "=", "\"", "\\", " "}, 8);
    std::string text = "Type; flag; name = \"";
    for (const char byte : value) {
      text.append(byte == '"' || byte == '\\' ? "\\" : "").push_back(byte);
    }
    const detail::parameterized_value parsed = detail::parse_parameterized_value(text += "\" ;last=1");
    EXPECT_EQ(parsed.value + parsed.parameters.get("name") + parsed.parameters.get("last"), "type" + value + '1');
    EXPECT_LE(detail::parse_parameterized_value(random.mutate(text)).parameters.size(), text.size());
  });
}

}  // namespace
}  // namespace weft::test
