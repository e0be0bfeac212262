// What the types of a kernel and of a launcher tell a call.
#pragma once

#include "arguments.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Gives a kernel's handle the types of its parameters, where its API does not tell them. The call
/// then checks and converts each argument as it does for a function:
///
///     Typed<void(BoundTensor<cl_mem>, int64_t), cl_kernel> scale{handle};
template <class Signature, class Handle>
struct Typed {
  Handle handle;  ///< The kernel as its API knows it.
};

namespace detail {

template <class T>
inline constexpr bool is_number =
    is_integer<T> || std::is_same_v<T, Size> || std::is_same_v<T, Number>;

template <class... T>
struct Types {};

/// The return type is a policy's index type, or void if the policy knows it only at run time.
template <class Index, Oversize Strategy>
Index index_type(const DispatchSizePolicy<Index, Strategy>*);
void index_type(const void*);

/// The parameter that is supposed for an argument of a kernel without a signature.
template <class Index, class Argument>
struct DefaultParameter {
  static_assert(!std::is_void_v<Index> || !is_number<Argument>,
                "a kernel without a signature gets its integers in the policy's index type, so "
                "give the target a DispatchSizePolicy");
  using Type = std::conditional_t<is_number<Argument>, Index, std::decay_t<const Argument>>;
};

template <class Index, class Data, std::size_t Rank>
struct DefaultParameter<Index, TensorArgument<Data, Rank>> {
  using Type = BoundTensor<Data>;
};

template <class Index, class Return, class Int>
struct DefaultParameter<Index, Converted<Return, Int>> {
  using Type = std::decay_t<Return>;
};

template <class Index, class Function, class... Arguments>
struct SignatureOf {
  using Parameters = Types<typename DefaultParameter<Index, Arguments>::Type...>;
};

template <class Index, class Return, class... Own, class... Arguments>
struct SignatureOf<Index, Return (*)(Own...), Arguments...> {
  using Parameters = Types<std::decay_t<Own>...>;
};

template <class Index, class Return, class... Own, class... Arguments>
struct SignatureOf<Index, Return (*)(Own...) noexcept, Arguments...>
    : SignatureOf<Index, Return (*)(Own...)> {};

template <class Index, class Signature, class Handle, class... Arguments>
struct SignatureOf<Index, Typed<Signature, Handle>, Arguments...> : SignatureOf<Index, Signature*> {
};

template <class PolicyType, class Function, class... Arguments>
using ParametersOf =
    typename SignatureOf<decltype(index_type(static_cast<const PolicyType*>(nullptr))), Function,
                         Arguments...>::Parameters;

// Whether a launcher has a member `describe`. One that is not const, or that takes something else,
// counts too, so that it fails to compile and is not silently ignored. The overloads are tried in
// order, since an argument of 0 matches `int` best, then `long`, then `...`.
template <class Launcher, class Function>
auto has_describe(Launcher* launcher, const Function* function, int /*first*/)
    -> decltype(void(launcher->describe(*function, Kernel{})), std::true_type{});
template <class Launcher>
auto has_describe(Launcher* launcher, const void* function, long /*second*/)
    -> decltype(void(&Launcher::describe), std::true_type{});
std::false_type has_describe(...);

template <class Launcher, class Function>
inline constexpr bool describes =
    decltype(has_describe(static_cast<Launcher*>(nullptr),
                          static_cast<const std::decay_t<const Function>*>(nullptr), 0))::value;

/// Makes one launch with a launcher that returns nothing, or a `Result<>`.
template <class Launcher, class Function, class... Values>
DISPATCHPLAN_INLINE inline Result<> run_launcher(const Launcher& launcher, const Function& function,
                                                 const CallLaunch& launch,
                                                 const Values&... values) {
  if constexpr (std::is_void_v<decltype(launcher(function, launch, values...))>) {
    launcher(function, launch, values...);
    return Done{};
  } else {
    return launcher(function, launch, values...);
  }
}

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
