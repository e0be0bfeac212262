// A refusal as one sentence.
#pragma once

#include "../core/xyz.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// Appends text to a buffer. What does not fit is dropped, but `length` still counts it.
class Text {
 public:
  constexpr Text(char* buffer, uint64_t capacity) noexcept : buffer_(buffer), capacity_(capacity) {}

  [[nodiscard]] constexpr uint64_t length() const noexcept { return length_; }

  /// A control character becomes `?`, so that a user's text starts no new line.
  static constexpr char printable(char c) noexcept {
    return static_cast<uint8_t>(c) < ' ' || c == '\x7f' ? '?' : c;
  }

  constexpr Text& put_char(char c) noexcept {
    if (length_ < capacity_) buffer_[length_] = c;
    ++length_;
    return *this;
  }

  constexpr Text& put(const char* words) noexcept {
    for (; words != nullptr && *words != '\0'; ++words) {
      put_char(printable(*words));
    }
    return *this;
  }

  /// Puts at most `most` >= 3 bytes. Longer words end in "...", after a whole UTF-8 character.
  constexpr Text& put_within(const char* words, uint64_t most) noexcept {
    if (Text{nullptr, 0}.put(words).length() <= most) return put(words);
    uint64_t kept = most - 3;
    while (kept > 0 && static_cast<uint8_t>(words[kept]) >> 6 == 2) {
      --kept;  // A byte 10xxxxxx continues a character.
    }
    for (uint64_t i = 0; i < kept; ++i) {
      put_char(printable(words[i]));
    }
    return put("...");
  }

  template <class Int, IfInteger<Int> = 0>
  constexpr Text& put(Int n) noexcept {
    if constexpr (std::is_signed_v<Int>) {
      if (n < 0) return put_char('-').put(static_cast<uint64_t>(-(n + 1)) + 1);
    }
    const auto digits = static_cast<uint64_t>(n);
    uint64_t place = 1;
    while (digits / place >= 10) {
      place *= 10;
    }
    for (; place > 0; place /= 10) {
      put_char(static_cast<char>('0' + digits / place % 10));
    }
    return *this;
  }

  constexpr Text& put(ErrorAxis axis) noexcept {
    return axis.of_grid ? put_char(Xyz<char>{'x', 'y', 'z'}[axis.index]) : put(axis.index);
  }

 private:
  char* buffer_;
  uint64_t capacity_;
  uint64_t length_ = 0;
};

/// The name of an `ErrorCode`, and the words that stand between the value and the limit in its
/// message. The table below is in the order of the codes.
struct CodeWords {
  const char* name;
  const char* relation;
};

DISPATCHPLAN_DETAIL_CONSTANT CodeWords code_words[] = {
    {"ok", ""},
    {"negative", "below the minimum of"},
    {"overflow", "past the largest size,"},
    {"too_small", "below the minimum of"},
    {"too_large", "above the limit of"},
    {"not_multiple", "not a multiple of"},
    {"not_power_of_two", "not a power of two like"},
    {"mismatch", "but should be"},
    {"bad_limits", "but a device's limits need at least"},
    {"device_limit", "above the device's limit of"},
    {"index_limit", "above the kernel's index limit of"},
    {"short_buffer", "short of the required"},
    {"zero_groups", "but an API needs at least"},
    {"dropped_tail", "but the work needs"},
    {"surplus_groups", "but the work needs only"},
    {"unsupported", ""},
    {"not_set", ""},
    {"api_failed", "but success is"},
};

constexpr CodeWords words_of(ErrorCode code) noexcept {
  return code <= ErrorCode::api_failed ? code_words[static_cast<uint8_t>(code)]
                                       : CodeWords{"unknown", "against"};
}

/// Puts an error's sentence. Long names and advice are shortened so that it fits `room` bytes.
constexpr void put_sentence(Text& out, const Error& error, uint64_t room = size_max) noexcept {
  if (error.code == ErrorCode::ok) {
    out.put("no error");
    return;
  }
  out.put_within(error.quantity, room / 4);
  if (error.axis.index >= 0) out.put(" on axis ").put(error.axis);
  if (error.entry >= 0) {
    out.put(" (").put(error.entry_name).put(" ");
    if (error.tensor != nullptr && *error.tensor != '\0') {
      out.put_within(error.tensor, room / 4).put(")");
    } else {
      out.put(error.entry).put(")");
    }
  }
  const char* relation = words_of(error.code).relation;
  if (error.code == ErrorCode::unsupported) {
    out.put(" is not supported");
  } else if (error.code == ErrorCode::not_set) {
    out.put(" is not set");
  } else if (error.code == ErrorCode::overflow) {
    out.put(" overflowed, ").put(relation).put(" ").put(error.limit);
  } else {
    out.put(" is ").put(error.value).put(", ").put(relation).put(" ").put(error.limit);
  }
  out.put(": ");
  out.put_within(error.help, room - smaller(out.length(), room - 3));
}

}  // namespace detail

/// The text of an error as one line, which `message` returns. The object holds its own buffer.
class Message {
 public:
  /// The error's text, which is valid only as long as this object lives.
  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

 private:
  friend constexpr Message message(const Error& error) noexcept;

  // This takes a copy, since a reference into a `Result` would keep its plan out of registers.
  DISPATCHPLAN_COLD static constexpr Message of(Error error) noexcept {
    Message result;
    constexpr uint64_t room = sizeof result.text_ - 1;
    detail::Text out{result.text_, room};
    detail::put_sentence(out, error, room);
    return result;
  }

  char text_[320] = {};
};

/// Says in one line what is wrong, its value, the limit, and what would help. It has at most 319
/// bytes, so a very long name or advice is shortened, and ends in "...".
[[nodiscard]] DISPATCHPLAN_INLINE constexpr Message message(const Error& error) noexcept {
  return Message::of(error);
}

DISPATCHPLAN_END_NAMESPACE
