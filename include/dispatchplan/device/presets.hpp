// The limits of common APIs and cards, each with its source.
#pragma once

#include "limits.hpp"

namespace dispatchplan {
inline namespace DISPATCHPLAN_ABI {

namespace detail {

inline constexpr uint32_t kib = 1024;
inline constexpr uint64_t mib = uint64_t{1} << 20;

/// The limits that WebGPU and Vulkan guarantee alike. `threads` is the most in a group.
constexpr Limits portable(uint64_t threads, uint64_t bindings, uint64_t buffer_bytes,
                          uint64_t granule_bytes) noexcept {
  Limits limits;
  limits.max_groups = {65535, 65535, 65535};
  limits.max_group_size = {threads, threads, 64};
  limits.max_group_threads = threads;
  limits.subgroup_size = 64;  // Unknown in advance. A multiple of 64 suits every common GPU.
  limits.max_shared_bytes = 16384;
  limits.max_buffer_bytes = buffer_bytes;
  limits.max_binding_bytes = 128 * mib;
  limits.max_bindings = bindings;
  limits.binding_alignment_bytes = 256;
  limits.binding_granule_bytes = granule_bytes;
  return limits;
}

constexpr Limits direct3d() noexcept {
  Limits limits = portable(1024, 8, 128 * mib, 4);
  limits.max_shared_bytes = 32768;
  limits.max_binding_bytes = 512 * mib;  // Only typed and structured views stop at 2^27 elements.
  limits.binding_alignment_bytes = 16;
  return limits;
}

/// An API that counts threads, not groups.
constexpr Limits by_threads(Xyz<uint64_t> group_size, uint64_t total_threads) noexcept {
  Limits limits;
  limits.max_axis_threads = smaller(total_threads, uint64_t{UINT32_MAX});
  limits.max_total_threads = total_threads;
  limits.max_group_size = group_size;
  limits.max_group_threads = group_size.x;
  limits.subgroup_size = 32;
  limits.max_shared_bytes = 32768;
  return limits;
}

constexpr Limits apple() noexcept {
  Limits limits = by_threads({1024, 1024, 1024}, unlimited);
  limits.max_buffer_bytes = 256 * mib;
  limits.max_bindings = 31;
  limits.shared_granule_bytes = 16;
  limits.binding_alignment_bytes = 16;
  return limits;
}

constexpr Limits open_cl() noexcept {
  Limits limits = by_threads({256, 256, 64}, UINT32_MAX);
  limits.max_buffer_bytes = 128 * mib;
  limits.binding_alignment_bytes = 512;
  return limits;
}

/// DPC++'s CUDA back end has CUDA's limits on groups, whatever the ids could hold.
constexpr Limits dpcpp() noexcept {
  Limits limits = by_threads({256, 256, 64}, INT32_MAX);
  limits.max_groups = {INT32_MAX, 65535, 65535};
  return limits;
}

constexpr Limits cuda_api() noexcept {
  Limits limits;
  limits.core = {0, 0, 65536, 4, 256, 255};
  limits.max_groups = {INT32_MAX, 65535, 65535};
  limits.max_group_size = {1024, 1024, 64};
  limits.max_group_threads = 1024;
  limits.subgroup_size = 32;
  limits.max_shared_bytes = 49152;
  return limits;
}

/// NVIDIA's allocation rules. sm_80 added a reserve of shared memory and halved its granule.
constexpr CoreResources nvidia_core(uint32_t threads, uint32_t groups, uint32_t shared_bytes,
                                    uint32_t reserved_bytes) noexcept {
  const uint32_t granule_bytes = reserved_bytes == 0 ? 256 : 128;
  return {threads, groups, 65536, 4, 256, 255, shared_bytes, granule_bytes, reserved_bytes};
}

constexpr Limits nvidia(const char* name, uint32_t threads, uint32_t groups, uint32_t shared_kib,
                        uint32_t reserved_kib, uint64_t cores = 0) noexcept {
  Limits limits = cuda_api();
  limits.core = nvidia_core(threads, groups, shared_kib * kib, reserved_kib * kib);
  limits.shared_opt_in_bytes = limits.max_shared_bytes;
  limits.max_shared_bytes = limits.core.shared_bytes - limits.core.reserved_shared_bytes;
  limits.cores = cores;
  limits.architecture = name;
  return limits;
}

/// CUDA's portable cluster size. Devices have clusters from sm_90 on.
inline constexpr uint64_t portable_cluster = 8;

constexpr Limits with_clusters(Limits limits) noexcept {
  limits.max_cluster_groups = portable_cluster;
  return limits;
}

/// A compute unit of CDNA 2 to 4. The registers of a thread include its accumulation registers.
constexpr CoreResources cdna_core(uint32_t shared_kib, uint32_t granule_bytes) noexcept {
  return {2048, 32, 131072, 4, 512, 512, shared_kib * kib, granule_bytes};
}

/// A pair of RDNA 3 compute units, on which HIP runs groups by default, in waves of 32.
inline constexpr CoreResources rdna3_core = {2048, 64, 196608, 4, 768, 256, 128 * kib, 1024};

constexpr Limits amd(const char* name, uint64_t lanes, uint64_t shared_kib, uint64_t cores,
                     const CoreResources& core = {0, 0, 131072, 4, 512, 512}) noexcept {
  Limits limits = cuda_api();
  limits.max_total_threads = UINT32_MAX;
  limits.max_group_size = {1024, 1024, 1024};
  limits.subgroup_size = lanes;
  limits.max_shared_bytes = shared_kib * kib;
  limits.cores = cores;
  limits.core = core;
  limits.architecture = name;
  return limits;
}

constexpr Limits ascend(const char* name, uint64_t buffer_bytes, uint64_t cores) noexcept {
  Limits limits;
  limits.max_groups = {65535, 65535, 65535};
  limits.max_total_groups = 65535;
  limits.max_shared_bytes = buffer_bytes;
  limits.cores = cores;
  limits.architecture = name;
  return limits;
}

}  // namespace detail

namespace devices {

/// The default limits of the WebGPU specification, in core and in compatibility mode.
inline constexpr Limits webgpu = detail::portable(256, 8, 256 * detail::mib, 4);
inline constexpr Limits webgpu_compat = detail::portable(128, 8, 256 * detail::mib, 4);

/// The required limits of the Vulkan specification: 1.0 to 1.3, and 1.4.
inline constexpr Limits vulkan = detail::portable(128, 4, 1024 * detail::mib, 1);
inline constexpr Limits vulkan_1_4 = detail::portable(256, 4, 1024 * detail::mib, 1);

/// Direct3D's resource limits for feature level 11, with raw buffers.
inline constexpr Limits d3d12 = detail::direct3d();

/// Apple4 and later, from the Metal feature set tables. The buffer size is that of early iPhones.
inline constexpr Limits metal = detail::apple();

/// Typical limits of an OpenCL GPU. They are no guarantee: the specification allows a buffer of 32
/// MiB, a group of one thread and any alignment. Use `limits_from_opencl` for a real device.
inline constexpr Limits opencl = detail::open_cl();

/// The grid that DPC++ allows on every back end, with ids that fit an int. The plan's x is SYCL's
/// last dimension. The group size is only typical, so use `limits_from_sycl` for a real device.
inline constexpr Limits sycl = detail::dpcpp();

/// The limits that every CUDA device meets, from the CUDA programming guide.
inline constexpr Limits cuda = detail::cuda_api();

/// CUDA architectures, from CCCL's architecture traits: threads, groups and shared KiB per
/// multiprocessor, and reserved KiB per group. Set `cores` for your card.
inline constexpr Limits sm_70 = detail::nvidia("sm_70", 2048, 32, 96, 0);
inline constexpr Limits sm_75 = detail::nvidia("sm_75", 1024, 16, 64, 0);
inline constexpr Limits sm_80 = detail::nvidia("sm_80", 2048, 32, 164, 1);
inline constexpr Limits sm_86 = detail::nvidia("sm_86", 1536, 16, 100, 1);
inline constexpr Limits sm_87 = detail::nvidia("sm_87", 1536, 16, 164, 1);
inline constexpr Limits sm_89 = detail::nvidia("sm_89", 1536, 24, 100, 1);
inline constexpr Limits sm_90 = detail::with_clusters(detail::nvidia("sm_90", 2048, 32, 228, 1));
inline constexpr Limits sm_100 = detail::with_clusters(detail::nvidia("sm_100", 2048, 32, 228, 1));
inline constexpr Limits sm_103 = detail::with_clusters(detail::nvidia("sm_103", 2048, 32, 228, 1));
inline constexpr Limits sm_110 = detail::with_clusters(detail::nvidia("sm_110", 1536, 24, 228, 1));
inline constexpr Limits sm_120 = detail::with_clusters(detail::nvidia("sm_120", 1536, 24, 100, 1));
inline constexpr Limits sm_121 = detail::with_clusters(detail::nvidia("sm_121", 1536, 24, 100, 1));

/// The H100 80GB HBM3 and the H200, as the cards report themselves.
inline constexpr Limits h100 =
    detail::with_clusters(detail::nvidia("sm_90", 2048, 32, 228, 1, 132));
inline constexpr Limits h200 = h100;

/// HIP's launch rules, with the lanes and registers of a CDNA card.
inline constexpr Limits hip = detail::amd("", 64, 64, 0);

/// AMD cards, with lanes, local KiB and cores from ROCm's hardware specifications: the MI250 (one
/// die), the MI300X, the MI355X, and the Radeon 7900 XTX, whose cores are pairs of compute units.
inline constexpr Limits gfx90a = detail::amd("gfx90a", 64, 64, 104, detail::cdna_core(64, 512));
inline constexpr Limits gfx942 = detail::amd("gfx942", 64, 64, 304, detail::cdna_core(64, 512));
inline constexpr Limits gfx950 = detail::amd("gfx950", 64, 160, 256, detail::cdna_core(160, 1280));
inline constexpr Limits gfx1100 = detail::amd("gfx1100", 32, 64, 48, detail::rdna3_core);

/// The Ascend 310P3, 910B3 and 910B2, from CANN's platform files.
inline constexpr Limits ascend_310p = detail::ascend("ascend310p", 262144, 8);
inline constexpr Limits ascend_910b = detail::ascend("ascend910b", 196352, 40);
inline constexpr Limits ascend_910b2 = detail::ascend("ascend910b", 196352, 48);

/// A preset, and its name in text.
struct Preset {
  const char* name;
  const Limits* limits;
};

/// Every preset.
inline constexpr Preset all[] = {
    {"webgpu", &webgpu},
    {"webgpu-compat", &webgpu_compat},
    {"vulkan", &vulkan},
    {"vulkan-1.4", &vulkan_1_4},
    {"d3d12", &d3d12},
    {"metal", &metal},
    {"opencl", &opencl},
    {"sycl", &sycl},
    {"cuda", &cuda},
    {"sm_70", &sm_70},
    {"sm_75", &sm_75},
    {"sm_80", &sm_80},
    {"sm_86", &sm_86},
    {"sm_87", &sm_87},
    {"sm_89", &sm_89},
    {"sm_90", &sm_90},
    {"sm_100", &sm_100},
    {"sm_103", &sm_103},
    {"sm_110", &sm_110},
    {"sm_120", &sm_120},
    {"sm_121", &sm_121},
    {"h100", &h100},
    {"h200", &h200},
    {"hip", &hip},
    {"gfx90a", &gfx90a},
    {"gfx942", &gfx942},
    {"gfx950", &gfx950},
    {"gfx1100", &gfx1100},
    {"ascend-310p", &ascend_310p},
    {"ascend-910b", &ascend_910b},
    {"ascend-910b2", &ascend_910b2},
};

}  // namespace devices

}  // namespace DISPATCHPLAN_ABI
}  // namespace dispatchplan
