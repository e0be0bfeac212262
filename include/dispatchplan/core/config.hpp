// The version, and the few things that every header needs.
#pragma once

// NVRTC and hipRTC compile kernels at run time, without a standard library. Under them the headers
// that a kernel includes leave out their host code.
#if defined(__CUDACC_RTC__) || defined(__HIPCC_RTC__)
#define DISPATCHPLAN_DETAIL_KERNEL_ONLY
#else
#include <cstdint>
#endif

/// The library's major version. Programs keep working while it stays the same.
#define DISPATCHPLAN_VERSION_MAJOR 2
/// The library's minor version, which rises when features are added.
#define DISPATCHPLAN_VERSION_MINOR 0
/// The library's patch version, which rises when only faults are mended.
#define DISPATCHPLAN_VERSION_PATCH 0

/// The inline namespace. It names the version, so that two vendored copies never merge when linked.
#define DISPATCHPLAN_ABI v2_0_0

// Every header puts its names between these two macros.
#define DISPATCHPLAN_BEGIN_NAMESPACE \
  namespace dispatchplan {           \
  inline namespace DISPATCHPLAN_ABI {
#define DISPATCHPLAN_END_NAMESPACE \
  }                                \
  }

#if defined(__CUDACC__) || defined(__HIPCC__)
#define DISPATCHPLAN_HOST_DEVICE __host__ __device__
#else
/// Marks a function that a CUDA or HIP kernel may call. Other compilers ignore the mark.
#define DISPATCHPLAN_HOST_DEVICE
#endif

// Under --expt-relaxed-constexpr a kernel can call a planner, but nvcc silently compiles a trap
// where the planner refers to an object of the host. So each constant struct or array that a
// planner reads at run time gets a copy on the device.
#if defined(__CUDA_ARCH__) && defined(__CUDACC_RELAXED_CONSTEXPR__)
#define DISPATCHPLAN_DETAIL_CONSTANT __device__ constexpr
#else
#define DISPATCHPLAN_DETAIL_CONSTANT inline constexpr
#endif

// These hints inline the common case of a planner, and keep rare cases out of line. Without them,
// planning is two to three times slower. A debug build leaves them out, to compile faster.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define DISPATCHPLAN_INLINE __attribute__((always_inline))
#define DISPATCHPLAN_FLATTEN __attribute__((flatten))
#define DISPATCHPLAN_NOINLINE __attribute__((noinline))
#define DISPATCHPLAN_COLD __attribute__((noinline, cold))
#define DISPATCHPLAN_UNLIKELY(condition) __builtin_expect(condition, 0)
#else
#define DISPATCHPLAN_INLINE
#define DISPATCHPLAN_FLATTEN
#define DISPATCHPLAN_NOINLINE
#define DISPATCHPLAN_COLD
#define DISPATCHPLAN_UNLIKELY(condition) (condition)
#endif

/// Plans the launches of GPU and NPU kernels, so that they are legal, cover their work exactly once
/// and wrap no index.
DISPATCHPLAN_BEGIN_NAMESPACE

#ifdef DISPATCHPLAN_DETAIL_KERNEL_ONLY
using int64_t = long long;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;
using uint8_t = unsigned char;
#else
using std::int64_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
#endif

DISPATCHPLAN_END_NAMESPACE
