// Describes an `Error`. Including this header gives both `describe` and `message`.
#pragma once

#include "writer.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

constexpr const char* name_of(Exceeded exceeded) noexcept {
  const char* const names[] = {"none",      "shared_memory", "grid",        "group_size",
                               "registers", "cluster",       "buffer_size", "binding_count"};
  return exceeded <= Exceeded::binding_count ? names[static_cast<uint8_t>(exceeded)] : "unknown";
}

constexpr void write(Writer& out, const Error& error) noexcept {
  out.line("outcome", error.code == ErrorCode::ok ? "ok" : "refused");
  put_sentence(out.put("error=").text, error);
  out.put_char('\n').line("code", words_of(error.code).name).line("quantity", error.quantity);
  out.put("axis=");
  if (error.axis.index >= 0) out.text.put(error.axis);
  out.put_char('\n').put("entry=");
  if (error.entry >= 0) out.put(error.entry);
  out.put_char('\n').line("entry_name", error.entry_name).line("tensor", error.tensor);
  out.line("exceeded", name_of(error.exceeded));
  out.line("value", error.value).line("limit", error.limit).line("help", error.help);
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
