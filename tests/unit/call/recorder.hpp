// A target that launches nothing, and keeps what each launch would have got.
#pragma once

#include <dispatchplan/call.hpp>

#include "../support/expect.hpp"

using dp::along_x;
using dp::along_y;
using dp::along_z;
using dp::on;
using dp::whole;

/// A device address behind which there is no memory. Each argument counts its bytes from here.
inline constexpr int64_t device_memory = two_to(20);

template <class T = float>
T* at_byte(int64_t offset = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(static_cast<std::uintptr_t>(device_memory + offset));
}

/// A kernel that has only a signature.
template <class... Parameters>
inline constexpr dp::Typed<void(Parameters...), int> taking = {};

using Values = std::vector<int64_t>;

struct Recorder {
  std::vector<dp::Launch> launches;
  /// For each launch, its integers, its pointers in bytes, and the offset and size of its bindings.
  std::vector<Values> values;

  /// Makes a call after forgetting the last.
  template <class Policy, class... Arguments>
  dp::Result<> call(const Policy& policy, const Arguments&... arguments) {
    launches.clear();
    values.clear();
    const auto record = [this](const auto& /*kernel*/, const dp::Launch& launch, auto... given) {
      launches.push_back(launch);
      values.emplace_back();
      (add(given), ...);
    };
    return dp::call(dp::Target{policy, record, mode}, arguments...);
  }

  dp::Mode mode = dp::Mode::run;

 private:
  template <class T>
  void add(T* pointer) {
    const auto address = static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(pointer));
    values.back().push_back(pointer == nullptr ? -1 : address - device_memory);
  }

  template <class Buffer>
  void add(const dp::BoundTensor<Buffer>& tensor) {
    add(tensor.binding.offset_bytes);
    add(tensor.binding.size_bytes);
  }

  template <class Number>
  void add(Number number) {
    values.back().push_back(static_cast<int64_t>(number));
  }
};

inline constexpr dp::DispatchSizePolicy<int> cuda_int{dp::devices::h100};
inline constexpr dp::DispatchSizePolicy<int64_t> cuda_wide{dp::devices::h100};
inline constexpr dp::DispatchSizePolicy<uint32_t> webgpu_plain{dp::devices::webgpu};
inline constexpr dp::DispatchSizePolicy<uint32_t, dp::Fold> webgpu_folding{dp::devices::webgpu};

/// Whether a call was refused for the argument at a `place`, with a message that has these words.
inline testing::AssertionResult refuses_argument(const dp::Result<>& result, int place,
                                                 const std::string& words) {
  const std::string text = dp::message(result.error()).c_str();
  if (!result && result.error().entry == place && text.find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << text;
}

inline testing::AssertionResult runs(const dp::Result<>& result) {
  if (result) return testing::AssertionSuccess();
  return testing::AssertionFailure() << dp::message(result.error()).c_str();
}
