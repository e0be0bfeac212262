// Errors as words.
#pragma once

#include "writer.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

/// A code's name, and the words between an error's value and its limit.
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
};

constexpr CodeWords words_of(ErrorCode code) noexcept {
  return code <= ErrorCode::not_set ? code_words[static_cast<uint8_t>(code)]
                                    : CodeWords{"unknown", "against"};
}

constexpr const char* name_of(Exceeded exceeded) noexcept {
  const char* const names[] = {"none",      "shared_memory", "grid",        "group_size",
                               "registers", "cluster",       "buffer_size", "binding_count"};
  return exceeded <= Exceeded::binding_count ? names[static_cast<uint8_t>(exceeded)] : "unknown";
}

constexpr void put_axis(Writer& out, ErrorAxis axis) noexcept {
  if (axis.of_grid) {
    out.put_char(Xyz<char>{'x', 'y', 'z'}[axis.index]);
  } else {
    out.put(axis.index);
  }
}

constexpr void put_sentence(Writer& out, const Error& error) noexcept {
  if (error.code == ErrorCode::ok) {
    out.put("no error");
    return;
  }
  out.put(error.quantity);
  if (error.axis.index >= 0) put_axis(out.put(" on axis "), error.axis);
  if (error.entry >= 0) {
    out.put(" (").put(error.entry_name).put(" ");
    error.tensor != nullptr && *error.tensor != '\0' ? out.put(error.tensor) : out.put(error.entry);
    out.put(")");
  }
  if (error.code == ErrorCode::unsupported) {
    out.put(" is not supported");
  } else if (error.code == ErrorCode::not_set) {
    out.put(" is not set");
  } else {
    error.code == ErrorCode::overflow ? out.put(" overflowed") : out.put(" is ").put(error.value);
    out.put(", ").put(words_of(error.code).relation).put(" ").put(error.limit);
  }
  out.put(": ").put(error.help);
}

constexpr void write(Writer& out, const Error& error) noexcept {
  out.line("outcome", error.code == ErrorCode::ok ? "ok" : "refused");
  put_sentence(out.put("error="), error);
  out.put_char('\n')
      .line("code", words_of(error.code).name)
      .line("quantity", error.quantity)
      .put("axis=");
  if (error.axis.index >= 0) put_axis(out, error.axis);
  out.put_char('\n').put("entry=");
  if (error.entry >= 0) out.put(error.entry);
  out.put_char('\n')
      .line("entry_name", error.entry_name)
      .line("tensor", error.tensor)
      .line("exceeded", name_of(error.exceeded))
      .line("value", error.value)
      .line("limit", error.limit)
      .line("help", error.help);
}

}  // namespace detail

/// The text of an error as one line, which `message` returns. The object holds its own buffer.
class Message {
 public:
  /// The error's text, which is valid only as long as this object lives.
  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

 private:
  friend constexpr Message message(const Error& error) noexcept;

  // The error is a copy, since a reference into a `Result` would force all its plan into memory.
  DISPATCHPLAN_COLD static constexpr Message of(Error error) noexcept {
    Message result;
    constexpr uint64_t room = sizeof result.text_ - 1;
    detail::Writer out{result.text_, room};
    detail::put_sentence(out, error);
    if (out.length() > room) detail::Writer{result.text_ + room - 3, 3}.put("...");
    return result;
  }

  char text_[320] = {};
};

/// Says in one line what is wrong, its value, the limit, and what would help. A message of more
/// than 319 characters, as with a very long tensor name, is cut and ends in "...".
[[nodiscard]] DISPATCHPLAN_INLINE constexpr Message message(const Error& error) noexcept {
  return Message::of(error);
}

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
