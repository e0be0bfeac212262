#include "spelling.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <dispatchplan/core/size.hpp>
#include <iterator>
#include <regex>
#include <sstream>

namespace {

constexpr const char* white_space = " \t\r\n";

/// No number or name is longer. `std::regex` recurses for each character, so it sees no more.
constexpr size_t most_characters = 64;

[[noreturn]] void misspelt(const char* flag, const std::string& text, const std::string& fault) {
  throw UsageError{std::string{flag} + ": '" + text + "' " + fault};
}

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(white_space);
  if (first == text.npos) return "";
  return text.substr(first, text.find_last_not_of(white_space) + 1 - first);
}

/// The numbers in `entries`, which were taken from `text`.
Numbers numbers_of(const char* flag, const std::string& text,
                   const std::vector<std::string>& entries) {
  if (entries.empty()) misspelt(flag, text, "has no number");
  Numbers numbers;
  for (const std::string& entry : entries) {
    if (entry.empty()) misspelt(flag, text, "has an empty entry");
    numbers.push_back(static_cast<uint64_t>(decimal(flag, entry)));
    if (entries.size() > 1 && entry.size() > 1 && entry[0] == '0') {
      misspelt(flag, text,
               "has an entry with a leading zero; a comma or a space separates entries, so write a "
               "thousand as 1000 or 1_000");
    }
  }
  return numbers;
}

/// Whether a list has an x. One that starts a hexadecimal number is wrong usage.
bool has_x(const char* flag, const std::string& text) {
  const std::string list = ',' + lowercase(text);
  for (size_t at = list.find("0x"); at != list.npos; at = list.find("0x", at + 1)) {
    if (std::string{",[({ \t\r\n"}.find(list[at - 1]) == list.npos) continue;
    misspelt(flag, text, "looks hexadecimal; write decimal numbers, with commas between them");
  }
  return list.find('x') != list.npos;
}

/// The one spelling to which all spellings of a name lead.
std::string plain_name(const std::string& text) {
  static const std::pair<std::regex, const char*> synonyms[] = {
      {std::regex{"[-.]"}, "_"},
      {std::regex{"^torch_"}, ""},
      {std::regex{"^half$"}, "fp16"},
      {std::regex{"^double$"}, "fp64"},
      {std::regex{"^(float|f)(?=[0-9])"}, "fp"},
      {std::regex{"^bfloat"}, "bf"},
      {std::regex{"^int(?=[0-9])"}, "i"},
      {std::regex{"^uint(?=[0-9])"}, "u"},
      {std::regex{"^(fp[48])_?(e[0-9]m[0-9])_?"}, "$1$2"},
      {std::regex{"^(fp8)e4m3(fn)?$|^(fp4)e2m1(fn)?$"}, "$1$3"}};
  std::string name = lowercase(text);
  for (const auto& [pattern, plain] : synonyms) {
    name = std::regex_replace(name, pattern, plain);
  }
  return name;
}

}  // namespace

std::string lowercase(std::string text) {
  for (char& c : text) {
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return text;
}

std::vector<std::string> parts_of(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{text + separator};
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(text.find(separator) == text.npos ? part : trimmed(part));
  }
  return parts;
}

std::vector<std::string> entries_of(const char* flag, const std::string& text) {
  std::string list = trimmed(text);
  const std::string ends = list.empty() ? "" : std::string{list.front(), list.back()};
  if (ends == "[]" || ends == "()" || ends == "{}") list = list.substr(1, list.size() - 2);
  if (list.find(',') == list.npos) {
    std::istringstream words{list};
    return {std::istream_iterator<std::string>{words}, {}};
  }
  std::vector<std::string> entries = parts_of(list, ',');
  if (entries.back().empty()) entries.pop_back();
  for (const std::string& entry : entries) {
    if (entry.find_first_of(white_space) == entry.npos) continue;
    misspelt(flag, text,
             "separates by both commas and white space, so either could mark thousands; put a "
             "comma between all entries");
  }
  return entries;
}

std::int64_t decimal(const char* flag, const std::string& text, bool is_signed) {
  static const std::regex form{"-?[0-9]+(_[0-9]+)*"};
  std::string digits = text;
  digits.erase(std::remove(digits.begin(), digits.end(), '_'), digits.end());
  std::int64_t value = 0;
  if (text.size() <= most_characters && std::regex_match(text, form) &&
      (is_signed || text[0] != '-') &&
      std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{}) {
    return value;
  }
  misspelt(flag, text,
           std::string{"is not a decimal integer from "} + (is_signed ? "-2^63" : "0") +
               " to 2^63 - 1" +
               (text.find(',') == text.npos ? "" : "; write a thousand as 1000 or 1_000"));
}

Numbers decimals(const char* flag, const std::string& text) {
  if (has_x(flag, text)) {
    misspelt(flag, text,
             "has an x, which separates only the axes of a shape; write out each entry, with "
             "commas between them");
  }
  return numbers_of(flag, text, entries_of(flag, text));
}

Numbers dimensions(const char* flag, const std::string& text) {
  if (!has_x(flag, text)) return decimals(flag, text);
  if (text.find(',') != text.npos) {
    misspelt(flag, text, "has both x and commas, so an x could mean a product; use one of them");
  }
  std::string list = lowercase(text);
  std::replace(list.begin(), list.end(), 'x', ',');
  const std::vector<std::string> entries = entries_of(flag, list);
  if (entries.size() != parts_of(list, ',').size()) misspelt(flag, text, "has an empty entry");
  return numbers_of(flag, text, entries);
}

uint64_t byte_count(const char* flag, const std::string& text) {
  static const std::regex form{"([0-9_]+)(?:\\.([0-9]+))? *(?:b|([kmgt])(ib|b|))"};
  const std::string lower = lowercase(text);
  std::smatch parts;
  if (text.size() > most_characters || !std::regex_match(lower, parts, form)) {
    return static_cast<uint64_t>(decimal(flag, text));
  }
  const std::string fraction = parts[2];
  uint64_t unit = 1;
  if (parts[3].matched) {
    if (parts[4] != "ib") {
      misspelt(flag, text,
               "could count in 1000s or in 1024s; write KiB, MiB, GiB, TiB or plain bytes");
    }
    unit <<= 10 * std::string{" kmgt"}.find(parts[3]);
  } else if (!fraction.empty()) {
    misspelt(flag, text, "has a point, but counts single bytes; write a thousand as 1000 or 1_000");
  }
  // Horner's rule from the last digit is exact, and no step passes ten units.
  uint64_t fraction_bytes = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    fraction_bytes += static_cast<uint64_t>(*digit - '0') * unit;
    if (fraction_bytes % 10 != 0) misspelt(flag, text, "is not a whole number of bytes");
    fraction_bytes /= 10;
  }
  const auto bytes = dispatchplan::Size{unit} * decimal(flag, parts[1]) + fraction_bytes;
  if (!bytes.ok()) misspelt(flag, text, "is more than 2^63 - 1 bytes");
  return bytes.value();
}

bool same_name(const std::string& typed, const std::string& known) {
  return typed.size() <= most_characters && plain_name(typed) == plain_name(known);
}

std::string key_name(const char* flag, const std::string& name) {
  static const std::regex form{"[-A-Za-z0-9_./]+"};
  if (name.size() > most_characters || !std::regex_match(name, form)) {
    misspelt(flag, name, "is not a name of 1 to 64 letters, digits, '_', '.', '-' and '/'");
  }
  return name;
}
