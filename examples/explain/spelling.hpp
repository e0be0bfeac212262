// Reads numbers, lists and names as people type them. In each reader, `text` is the value of `flag`
// or a part of it, and text that is wrong or ambiguous throws a `UsageError`.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

using std::uint64_t;
using Numbers = std::vector<uint64_t>;

/// Wrong usage, as opposed to a request that the library refuses.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string lowercase(std::string text);

/// The parts of `text` between its separators, without the spaces around those. An empty text has
/// one part, which is empty.
std::vector<std::string> parts_of(const std::string& text, char separator);

/// The entries of a list, between either commas or white space. The list may be in brackets and may
/// end in a comma, as Python prints it. An empty list has no entries.
std::vector<std::string> entries_of(const char* flag, const std::string& text);

/// Decimal digits, which may have underscores between them.
std::int64_t decimal(const char* flag, const std::string& text, bool is_signed = false);

/// A list of one or more numbers.
Numbers decimals(const char* flag, const std::string& text);

/// The size of each axis of a shape: a list of numbers, or numbers with an x between them.
Numbers dimensions(const char* flag, const std::string& text);

/// A whole number of bytes, which may be written in B, KiB, MiB, GiB or TiB.
uint64_t byte_count(const char* flag, const std::string& text);

/// Whether a user typed a known name, in any letter case and with any of '_', '-' and '.'. The
/// usual names of one element type, such as fp16, f16 and float16, are the same name.
bool same_name(const std::string& typed, const std::string& known);

/// Gives `name`, if it can be a part of a key, which scripts split at '='.
std::string key_name(const char* flag, const std::string& name);
