// The limits of common APIs and cards, from their specifications and their makers' tools.
#pragma once

#include "limits.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

/// Gives `limits` with one field no higher than `cap`, for a kernel that allows less than its
/// device. A negative cap gives 0, which allows nothing.
///
///     lowered(devices::opencl, &Limits::max_group_threads, kernel_work_group_size)
[[nodiscard]] constexpr Limits lowered(Limits limits, uint64_t Limits::* field, Size cap) noexcept {
  const bool negative = !cap.ok() && cap.raw() != overflowed;
  limits.*field = negative ? 0 : detail::smaller(limits.*field, cap.unchecked());
  return limits;
}

namespace detail {

inline constexpr uint32_t kib = 1024;
inline constexpr uint64_t mib = uint64_t{1} << 20;

constexpr Limits without_limits() noexcept {
  Limits limits;
  limits.max_groups = limits.max_group_size = {unlimited, unlimited, unlimited};
  limits.max_total_groups = limits.max_axis_threads = limits.max_total_threads = unlimited;
  limits.max_group_threads = unlimited;
  limits.max_buffer_bytes = limits.max_binding_bytes = limits.max_bindings = unlimited;
  return limits;
}

/// The limits that WebGPU and Vulkan guarantee alike. `threads` is the most in a group.
constexpr Limits portable(uint64_t threads, uint64_t bindings, uint64_t buffer_bytes) noexcept {
  Limits limits = without_limits();
  limits.max_axis_threads = UINT32_MAX;  // A shader's global id has 32 bits on each axis.
  limits.max_groups = {65535, 65535, 65535};
  limits.max_group_size = {threads, threads, 64};
  limits.max_group_threads = threads;
  limits.subgroup_size = 64;  // Unknown in advance. A multiple of 64 suits every common GPU.
  limits.max_shared_bytes = 16384;
  limits.max_buffer_bytes = buffer_bytes;
  limits.max_binding_bytes = 128 * mib;
  limits.max_bindings = bindings;
  limits.binding_alignment_bytes = 256;
  limits.binding_granule_bytes = 4;  // Vulkan binds any size, but its shaders read whole words.
  return limits;
}

constexpr Limits web(uint64_t threads) noexcept {
  Limits limits = portable(threads, 8, 256 * mib);
  limits.max_total_threads = UINT32_MAX;  // WGSL's global_invocation_index has 32 bits.
  limits.allows_aliasing = false;
  limits.has_infinities = false;
  return limits;
}

constexpr Limits direct3d() noexcept {
  Limits limits = portable(1024, 8, 128 * mib);
  limits.max_shared_bytes = 32768;
  limits.max_binding_bytes = 512 * mib;  // Only typed and structured views stop at 2^27 elements.
  limits.binding_alignment_bytes = 16;
  return limits;
}

/// The limits of an API that limits the threads of a launch, and not its groups.
constexpr Limits by_threads(Xyz<uint64_t> group_size, uint64_t total_threads) noexcept {
  Limits limits = without_limits();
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
  limits.binding_alignment_bytes = 256;  // A Mac with an Intel or AMD GPU needs this much.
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
  Limits limits = without_limits();
  limits.core = {0, 0, 65536, 4, 256, 255};  // Only the registers are alike on every card.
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

/// Adds what came with sm_90: clusters, a limited number of barriers, and static shared memory of
/// any size for code that is compiled for that one architecture, as with `sm_90a`.
constexpr Limits since_hopper(Limits limits, uint32_t barriers) noexcept {
  limits.max_cluster_groups = portable_cluster;
  limits.core.barriers = barriers;
  limits.allows_large_static_shared = true;
  return limits;
}

/// A compute unit of CDNA 2 to 4. The registers of a thread include its accumulation registers.
constexpr CoreResources cdna_core(uint32_t shared_kib, uint32_t granule_bytes) noexcept {
  return {2048, 32, 131072, 4, 512, 512, shared_kib * kib, granule_bytes};
}

/// A pair of RDNA 3 compute units, on which HIP runs groups by default, in waves of 32.
inline constexpr CoreResources rdna3_core = {2048, 64, 196608, 4, 768, 256, 128 * kib, 1024};

/// A pair of compute units on the smaller RDNA 3 chips, which have two thirds of the registers.
inline constexpr CoreResources small_rdna3_core = {2048, 64, 131072, 4, 512, 256, 128 * kib, 1024};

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
  Limits limits = without_limits();
  limits.max_groups = {65535, 65535, 65535};
  limits.max_total_groups = 65535;
  limits.max_shared_bytes = buffer_bytes;
  limits.cores = cores;
  limits.architecture = name;
  return limits;
}

}  // namespace detail

/// The limits of common APIs and cards, for when no live device can be asked.
namespace devices {

/// A device that limits nothing and has no shared memory. Start from this to describe a device of
/// your own, and set each limit that it has.
inline constexpr Limits unlimited = detail::without_limits();

/// The limits that every WebGPU device has by default, from the WebGPU specification.
inline constexpr Limits webgpu = detail::web(256);
/// The default limits of WebGPU's compatibility mode, in which a group has only 128 threads.
inline constexpr Limits webgpu_compat = detail::web(128);

/// The limits that the specification requires of every device of Vulkan 1.0 to 1.3.
inline constexpr Limits vulkan = detail::portable(128, 4, 1024 * detail::mib);
/// The limits that the specification requires of every device of Vulkan 1.4.
inline constexpr Limits vulkan_1_4 = detail::portable(256, 4, 1024 * detail::mib);

/// The limits that every Direct3D 12 device of feature level 11 meets, with raw buffer views.
inline constexpr Limits d3d12 = detail::direct3d();

/// The limits of Metal on GPUs of the family Apple4 and later, from Apple's feature set tables. The
/// buffer size is that of early iPhones.
inline constexpr Limits metal = detail::apple();

/// Typical limits of an OpenCL GPU. They are no guarantee: the specification allows a buffer of 32
/// MiB, a group of one thread and any alignment. Use `limits_from_opencl` for a real device.
inline constexpr Limits opencl = detail::open_cl();

/// The grid that DPC++ allows on every back end, with ids that fit an int. The plan's x is SYCL's
/// last dimension. The group size is only typical, so use `limits_from_sycl` for a real device.
inline constexpr Limits sycl = detail::dpcpp();

/// The limits that every CUDA device meets, from the CUDA programming guide.
inline constexpr Limits cuda = detail::cuda_api();

// The `sm_` presets come from CCCL's architecture traits. Their `cores` is 0 until you set it for
// your card. The arguments are a multiprocessor's threads, groups and KiB of shared memory, the KiB
// that are reserved for each group, and from sm_90 on its barriers.

/// NVIDIA's sm_61, such as the GTX 1080, on which no kernel can opt in to more shared memory.
inline constexpr Limits sm_61 =
    lowered(detail::nvidia("sm_61", 2048, 32, 96, 0), &Limits::max_shared_bytes, 49152);
/// NVIDIA's sm_70, the V100.
inline constexpr Limits sm_70 = detail::nvidia("sm_70", 2048, 32, 96, 0);
/// NVIDIA's sm_75, such as the T4.
inline constexpr Limits sm_75 = detail::nvidia("sm_75", 1024, 16, 64, 0);
/// NVIDIA's sm_80, such as the A100.
inline constexpr Limits sm_80 = detail::nvidia("sm_80", 2048, 32, 164, 1);
/// NVIDIA's sm_86, such as the RTX 3090.
inline constexpr Limits sm_86 = detail::nvidia("sm_86", 1536, 16, 100, 1);
/// NVIDIA's sm_87, the Jetson Orin.
inline constexpr Limits sm_87 = detail::nvidia("sm_87", 1536, 16, 164, 1);
/// NVIDIA's sm_88.
inline constexpr Limits sm_88 = detail::nvidia("sm_88", 1536, 16, 100, 1);
/// NVIDIA's sm_89, such as the RTX 4090.
inline constexpr Limits sm_89 = detail::nvidia("sm_89", 1536, 24, 100, 1);
/// NVIDIA's sm_90, such as the H100.
inline constexpr Limits sm_90 = detail::since_hopper(detail::nvidia("sm_90", 2048, 32, 228, 1), 64);
/// NVIDIA's sm_100, such as the B200.
inline constexpr Limits sm_100 =
    detail::since_hopper(detail::nvidia("sm_100", 2048, 32, 228, 1), 64);
/// NVIDIA's sm_103, such as the B300.
inline constexpr Limits sm_103 =
    detail::since_hopper(detail::nvidia("sm_103", 2048, 32, 228, 1), 32);
/// NVIDIA's sm_107 in its usual configuration.
inline constexpr Limits sm_107 =
    detail::since_hopper(detail::nvidia("sm_107", 1024, 16, 228, 1), 16);
/// NVIDIA's sm_110, the Jetson Thor.
inline constexpr Limits sm_110 =
    detail::since_hopper(detail::nvidia("sm_110", 1536, 24, 228, 1), 24);
/// NVIDIA's sm_120, such as the RTX 5090.
inline constexpr Limits sm_120 =
    detail::since_hopper(detail::nvidia("sm_120", 1536, 24, 100, 1), 24);
/// NVIDIA's sm_121, the GB10.
inline constexpr Limits sm_121 =
    detail::since_hopper(detail::nvidia("sm_121", 1536, 24, 100, 1), 24);

/// The H100 80GB HBM3, with its 132 cores, as the card reports them.
inline constexpr Limits h100 =
    detail::since_hopper(detail::nvidia("sm_90", 2048, 32, 228, 1, 132), 64);
/// The limits of the H200, which equal those of the H100.
inline constexpr Limits h200 = h100;

/// The limits of HIP for an unknown AMD card, with the subgroup size and the registers of a CDNA
/// card.
inline constexpr Limits hip = detail::amd("", 64, 64, 0);

// The numbers of a `gfx` preset are its subgroup size, a group's KiB of shared memory, and its
// cores. The numbers of the next four presets come from ROCm's hardware specifications.

/// One die of AMD's MI250.
inline constexpr Limits gfx90a = detail::amd("gfx90a", 64, 64, 104, detail::cdna_core(64, 512));
/// AMD's MI300X.
inline constexpr Limits gfx942 = detail::amd("gfx942", 64, 64, 304, detail::cdna_core(64, 512));
/// AMD's MI355X.
inline constexpr Limits gfx950 = detail::amd("gfx950", 64, 160, 256, detail::cdna_core(160, 1280));
/// AMD's Radeon RX 7900 XTX, on which a core is a pair of compute units.
inline constexpr Limits gfx1100 = detail::amd("gfx1100", 32, 64, 48, detail::rdna3_core);

///@{
/// The limits of a further RDNA 3, 3.5 or 4 architecture, from Clang 22, without a core count.
inline constexpr Limits gfx1101 = detail::amd("gfx1101", 32, 64, 0, detail::rdna3_core);
inline constexpr Limits gfx1102 = detail::amd("gfx1102", 32, 64, 0, detail::small_rdna3_core);
inline constexpr Limits gfx1150 = detail::amd("gfx1150", 32, 64, 0, detail::small_rdna3_core);
inline constexpr Limits gfx1151 = detail::amd("gfx1151", 32, 64, 0, detail::rdna3_core);
inline constexpr Limits gfx1200 = detail::amd("gfx1200", 32, 64, 0, detail::rdna3_core);
inline constexpr Limits gfx1201 = detail::amd("gfx1201", 32, 64, 0, detail::rdna3_core);
///@}

/// AMD's gfx1250, from Clang 22. Its cores and their resources are unknown.
inline constexpr Limits gfx1250 = detail::amd("gfx1250", 32, 320, 0, {});

/// The Ascend 310P3 NPU, from CANN's platform files.
inline constexpr Limits ascend_310p = detail::ascend("ascend310p", 262144, 8);
/// The Ascend 910B3 NPU, from CANN's platform files. Its `cores` are vector cores,
/// of which two share each Cube core.
inline constexpr Limits ascend_910b = detail::ascend("ascend910b", 196352, 40);
/// The Ascend 910B2 NPU, which has 48 vector cores where the 910B3 has 40.
inline constexpr Limits ascend_910b2 = detail::ascend("ascend910b", 196352, 48);

/// An entry of `devices::all`, which pairs a preset's name with its limits.
struct Preset {
  const char* name;      ///< The preset's name as a user types it, such as "webgpu-compat".
  const Limits* limits;  ///< The limits that the preset stands for.
};

/// Every preset of an API or a card with its name, so that a program can list them or look one up.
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
    {"sm_61", &sm_61},
    {"sm_70", &sm_70},
    {"sm_75", &sm_75},
    {"sm_80", &sm_80},
    {"sm_86", &sm_86},
    {"sm_87", &sm_87},
    {"sm_88", &sm_88},
    {"sm_89", &sm_89},
    {"sm_90", &sm_90},
    {"sm_100", &sm_100},
    {"sm_103", &sm_103},
    {"sm_107", &sm_107},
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
    {"gfx1101", &gfx1101},
    {"gfx1102", &gfx1102},
    {"gfx1150", &gfx1150},
    {"gfx1151", &gfx1151},
    {"gfx1200", &gfx1200},
    {"gfx1201", &gfx1201},
    {"gfx1250", &gfx1250},
    {"ascend-310p", &ascend_310p},
    {"ascend-910b", &ascend_910b},
    {"ascend-910b2", &ascend_910b2},
};

}  // namespace devices

DISPATCHPLAN_END_NAMESPACE
