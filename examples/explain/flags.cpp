#include "flags.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <regex>
#include <sstream>

namespace {

[[noreturn]] void misspelt(const char* flag, const std::string& text, const std::string& fault) {
  throw UsageError{std::string{flag} + ": '" + text + "' " + fault};
}

/// Reads decimal digits, with underscores between them. `from_chars` reports what does not fit.
std::int64_t decimal(const char* flag, const std::string& text, bool is_signed = false) {
  static const std::regex form{"-?[0-9]+(_[0-9]+)*"};
  std::string digits = text;
  digits.erase(std::remove(digits.begin(), digits.end(), '_'), digits.end());
  std::int64_t value = 0;
  if (text.size() <= 64 && std::regex_match(text, form) && (is_signed || text[0] != '-') &&
      std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{}) {
    return value;
  }
  misspelt(flag, text,
           std::string{"is not a decimal integer from "} + (is_signed ? "-2^63" : "0") +
               " to 2^63 - 1" +
               (text.find(',') == text.npos ? "" : "; write a thousand as 1000 or 1_000"));
}

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  return first == text.npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

bool ends_with(const std::string& text, const std::string& end) {
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}

}  // namespace

std::vector<std::string> parts_of(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{text + separator};
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(text.find(separator) == text.npos ? part : trimmed(part));
  }
  return parts;
}

Numbers decimals(const char* flag, const std::string& text) {
  std::string list = lowercase(text);
  for (const std::string& part : parts_of(list, ',')) {
    if (trimmed(part).rfind("0x", 0) != 0) continue;
    misspelt(flag, text, "looks hexadecimal; write decimal numbers, with commas between them");
  }
  std::replace(list.begin(), list.end(), 'x', ',');
  const std::vector<std::string> parts = parts_of(list, ',');
  Numbers numbers;
  for (const std::string& part : parts) {
    numbers.push_back(static_cast<uint64_t>(decimal(flag, part)));
    if (parts.size() > 1 && part.size() > 1 && part[0] == '0') {
      misspelt(flag, text,
               "has an entry with a leading zero; a comma separates axes, so write a thousand as "
               "1000 or 1_000");
    }
  }
  return numbers;
}

uint64_t byte_count(const char* flag, const std::string& text) {
  const std::string lower = lowercase(text);
  dp::Size unit = 1;
  for (const char* prefix : {"k", "m", "g", "t"}) {
    unit = unit * 1024;
    if (ends_with(lower, prefix + std::string{"b"})) {
      misspelt(flag, text,
               "could count in 1000s or in 1024s; write KiB, MiB, GiB, TiB or plain bytes");
    }
    if (!ends_with(lower, prefix + std::string{"ib"})) continue;
    const dp::Size bytes = unit * decimal(flag, trimmed(text.substr(0, text.size() - 3)));
    if (!bytes.ok()) misspelt(flag, text, "is more than 2^63 - 1 bytes");
    return bytes.value();
  }
  return static_cast<uint64_t>(decimal(flag, text));
}

bool same_name(std::string typed, std::string known) {
  for (std::string* name : {&typed, &known}) {
    std::replace_if(name->begin(), name->end(), [](char c) { return c == '-' || c == '.'; }, '_');
  }
  return lowercase(typed) == known;
}

std::string key_name(const char* flag, const std::string& name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  };
  if (name.empty() || name.size() > 64 || !std::all_of(name.begin(), name.end(), is_plain)) {
    throw UsageError{std::string{flag} + ": '" + name +
                     "' is not a name of 1 to 64 letters, digits, '_', '.' and '-'"};
  }
  return name;
}

std::string lowercase(std::string text) {
  for (char& c : text) {
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return text;
}

bool Flags::has(const char* flag) {
  read_.insert(flag);
  return given.count(flag) != 0;
}

const std::string& Flags::text(const char* flag) {
  read_.insert(flag);
  return given.at(flag).front();
}

dp::OptionalSize Flags::optional_size(const char* flag) {
  if (!has(flag)) return {};
  if (ends_with(flag, "-bytes") || ends_with(flag, "-alignment"))
    return byte_count(flag, text(flag));
  return decimal(flag, text(flag));
}

dp::Size Flags::size(const char* flag, dp::Size otherwise) {
  return optional_size(flag).value_or(otherwise);
}

dp::Size Flags::needed_size(const char* flag) {
  if (!has(flag)) throw UsageError{std::string{flag} + " is required"};
  return size(flag);
}

std::int64_t Flags::axis(const char* flag, std::int64_t otherwise) {
  return has(flag) ? decimal(flag, text(flag), true) : otherwise;
}

std::vector<Numbers> Flags::lists(const char* flag) {
  std::vector<Numbers> all;
  if (!has(flag)) return all;
  for (const std::string& value : given.at(flag)) {
    all.push_back(decimals(flag, value));
  }
  return all;
}

Numbers Flags::list(const char* flag) { return has(flag) ? decimals(flag, text(flag)) : Numbers{}; }

dp::Shape Flags::shape(const char* flag) {
  const Numbers numbers = list(flag);
  return {numbers.begin(), numbers.end()};
}

dp::Sizes Flags::sizes(const char* flag, const dp::Sizes& otherwise) {
  Numbers numbers = list(flag);
  if (numbers.empty()) return otherwise;
  if (numbers.size() > 3) reject(flag, "one to three numbers");
  numbers.resize(3, 1);
  return {numbers[0], numbers[1], numbers[2]};
}

void Flags::reject(const char* flag, const std::string& wanted) {
  throw UsageError{std::string{flag} + ": '" + text(flag) + "' is not " + wanted};
}

void Flags::reject_unread() const {
  for (const auto& entry : given) {
    if (read_.count(entry.first) == 0) {
      throw UsageError{entry.first + " has no effect beside the other flags; see --help"};
    }
  }
}

const dp::devices::Preset& Flags::device() { return pick("--device", dp::devices::all); }

bool Flags::device_is(const char* family) {
  return std::string{device().name}.rfind(family, 0) == 0;
}

dp::Limits Flags::limits() {
  dp::Limits limits = *device().limits;
  limits.cores = size("--cores", limits.cores).value();
  return limits;
}

dp::Policy Flags::policy(const dp::Limits& limits, dp::Oversize otherwise) {
  using dp::IndexWidth;
  static constexpr Named<IndexWidth> widths[] = {
      {"i32", IndexWidth::i32}, {"u32", IndexWidth::u32}, {"i64", IndexWidth::i64}};
  static constexpr Named<dp::Oversize> strategies[] = {
      {"refuse", dp::Refuse}, {"fold", dp::Fold}, {"loop", dp::Loop}, {"split", dp::Split}};
  const bool is_shader = device_is("webgpu") || device_is("vulkan") || device_is("d3d12");
  const IndexWidth usual = is_shader ? IndexWidth::u32 : IndexWidth::i64;
  const IndexWidth index = has("--index") ? pick("--index", widths).value : usual;
  const dp::Oversize strategy =
      has("--oversize") ? pick("--oversize", strategies).value : otherwise;
  // The looping strategies number their axes as `Axes` does.
  const dp::Policy policy{
      limits, index,
      strategy == dp::Loop ? static_cast<dp::Oversize>(axes("--loop-axes")) : strategy};
  return has("--pieces") ? policy.with_pieces() : policy;
}

dp::Axes Flags::axes(const char* flag) {
  if (!has(flag)) return dp::Axes::xyz;
  const std::string names = lowercase(text(flag));
  const auto bit = [&](char name, dp::Axes axis) {
    return names.find(name) == names.npos ? 0 : static_cast<int>(axis);
  };
  const int bits = bit('x', dp::Axes::x) | bit('y', dp::Axes::y) | bit('z', dp::Axes::z);
  if (bits == 0 || names.find_first_not_of("xyz, ") != names.npos)
    reject(flag, "some of x, y and z");
  return static_cast<dp::Axes>(bits);
}
