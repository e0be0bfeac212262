// Writes `key=value` lines into a caller's buffer. Each other header in text/ adds a `write` for
// its own types.
#pragma once

#include "../core/checks.hpp"
#include "../core/list.hpp"
#include "../core/xyz.hpp"
#include "message.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Writes the lines of one description, or only counts their bytes if it has no buffer.
class Writer {
 public:
  constexpr Writer(char* buffer, uint64_t capacity, uint64_t launch_to_show = 0) noexcept
      : text(buffer, capacity), launch(launch_to_show) {}

  Text text;
  uint64_t launch;  ///< Which of a plan's launches to describe.
  Checks checks{};

  [[nodiscard]] constexpr uint64_t length() const noexcept { return text.length(); }

  /// Writes one line. The key is put after the current prefix.
  template <class T>
  constexpr Writer& line(const char* key, const T& value) noexcept {
    return line(key, "", value);
  }

  template <class Suffix, class T>
  constexpr Writer& line(const char* key, const Suffix& suffix, const T& value) noexcept {
    return put(prefix_).put(key).put(suffix).put_char('=').put(value).put_char('\n');
  }

  /// Writes `tensor_NAME_key=value`. An `=` or a control character in the name becomes `?`.
  constexpr Writer& tensor_line(const char* name, const char* key, uint64_t value) noexcept {
    put("tensor_");
    for (; name != nullptr && *name != '\0'; ++name) {
      put_char(*name == '=' ? '?' : Text::printable(*name));
    }
    return put_char('_').line(key, value);
  }

  /// Writes all the lines of `value`, with `prefix` before each key.
  template <class T>
  constexpr Writer& part(const char* prefix, const T& value) noexcept {
    prefix_ = prefix;
    write(*this, value);
    prefix_ = "";
    return *this;
  }

  /// Writes the first lines of a plan of `count` launches, and tells whether `launch` is among
  /// them.
  constexpr bool outcome(uint64_t count) noexcept {
    line("outcome", count == 0 ? "skip" : "launch").line("launches", count);
    checks.at_most(ErrorCode::too_large, "launch to describe", launch, last_of(count).unchecked(),
                   "launches count from 0");
    return launch < count;
  }

  constexpr Writer& put(const char* words) noexcept {
    text.put(words);
    return *this;
  }

  template <class Int, IfInteger<Int> = 0>
  constexpr Writer& put(Int n) noexcept {
    text.put(n);
    return *this;
  }

  constexpr Writer& put(bool yes) noexcept { return put_char(yes ? '1' : '0'); }

  constexpr Writer& put(IndexWidth width) noexcept {
    if (width == IndexWidth::i64) return put("i64");
    return put(width == IndexWidth::u32 ? "u32" : "i32");
  }

  template <class T>
  constexpr Writer& put(const Xyz<T>& v) noexcept {
    return put(Dims{v.x, v.y, v.z});
  }

  constexpr Writer& put(const Span<>& span) noexcept { return put(Dims{span.first, span.count}); }

  constexpr Writer& put(const Dims& dims) noexcept {
    for (uint32_t i = 0; i < dims.size(); ++i) {
      put(i == 0 ? "" : ",").put(dims[i]);
    }
    return *this;
  }

  constexpr Writer& put_char(char c) noexcept {
    text.put_char(c);
    return *this;
  }

 private:
  const char* prefix_ = "";
};

template <class T>
constexpr void write(Writer& out, const Result<T>& result) noexcept {
  if (result) {
    write(out, *result);
  } else {
    write(out, result.error());
  }
}

constexpr void write(Writer& out, uint64_t number) noexcept {
  out.line("outcome", "ok").line("value", number);
}

constexpr void write(Writer& out, const Done& /*done*/) noexcept { out.line("outcome", "ok"); }

}  // namespace detail

/// The object to which a plan's own `describe_keys` function adds lines for `describe`. Its
/// `line(key, value)` writes one `key=value` line, where the value is an integer, text, an `Xyz` or
/// a `Dims`.
using KeyWriter = detail::Writer;

/// Writes a plan, an error or a `Result` into `buffer` as one `key=value` per line, with a closing
/// zero, and returns the text's length. Of a plan's launches, it shows number `launch`. A buffer
/// that is too short is left untouched, and the refusal's limit is the size that it needs.
template <class T>
constexpr Result<uint64_t> describe(const T& subject, char* buffer, Size capacity,
                                    Size launch = 0) noexcept {
  detail::Writer counter{nullptr, 0, launch.unchecked()};
  write(counter, subject);
  counter.checks.storage("text buffer bytes", buffer, capacity, counter.length() + 1);
  if (!counter.checks.ok()) return counter.checks.error();
  detail::Writer out{buffer, capacity.unchecked(), launch.unchecked()};
  write(out, subject);
  out.put_char('\0');
  return counter.length();
}

DISPATCHPLAN_END_NAMESPACE
