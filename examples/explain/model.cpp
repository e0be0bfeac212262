// dispatchplan attention, moe and arena
#include <algorithm>
#include <dispatchplan/text/model.hpp>
#include <numeric>

#include "command.hpp"
#include "pictures/pictures.hpp"

namespace {

dp::AttentionRequest attention_request(Flags& flags, const dp::AttentionBound& bound) {
  static constexpr Named<dp::ElementType> query_types[] = {input_types[1], input_types[0],
                                                           input_types[2], input_types[3]};
  dp::AttentionRequest request{flags.size("--heads"), flags.size("--kv-heads"),
                               flags.size("--head-dim")};
  request.type = flags.pick("--type", query_types).value;
  request.value_dim = flags.optional_size("--value-dim");
  request.partial_type = partial_type(flags);
  if (flags.has("--page-tokens") || flags.has("--pool-pages")) {
    request.cache = dp::paged_cache(flags.needed_size("--pool-pages"),
                                    flags.needed_size("--page-tokens"), request.type);
    request.cache.page_stride_elements = flags.optional_size("--page-stride");
    request.cache.shares_pages = flags.has("--shares-pages");
    request.cache.table_columns = flags.size_or_assume(
        "--table-columns", dp::ceil_div(bound.keys, request.cache.page_tokens));
  } else {
    request.cache = dp::contiguous_cache(bound.batch, dp::max_of(bound.keys, 1), request.type);
    flags.assumed["--cache"] = "contiguous";
  }
  if (flags.has("--cache-format")) {
    const dp::BlockFormat format = request.cache.format = block_format(flags, "--cache-format");
    if (format.packing != dp::Packing::blocks) flags.size_or_assume("--block", format.block);
  }
  request.cache.token_stride_elements = flags.optional_size("--token-stride");
  request.cache.head_stride_elements = flags.optional_size("--head-stride");
  request.window = flags.optional_size("--window");
  dp::AttentionKernel& kernel = request.kernel;
  kernel.max_splits = flags.optional_size("--max-splits");
  if (flags.has("--dense-partials")) {
    kernel.grid = flags.has("--queries") ? dp::AttentionGrid::tiles_heads_splits
                                         : dp::AttentionGrid::tokens_heads_splits;
    kernel.power_of_two_splits = flags.has("--power-of-two-splits");
  }
  if (!kernel.power_of_two_splits && flags.has("--power-of-two-splits"))
    throw UsageError{"--power-of-two-splits needs --dense-partials"};
  kernel.key_tile = flags.size("--key-tile", kernel.key_tile);
  kernel.query_rows = flags.size_or_assume(
      "--query-rows", bound.tokens.given() ? 64 : request.heads / request.kv_heads);
  kernel.kernel.group_size = {flags.size("--group", 128)};
  kernel.kernel.registers = flags.optional_size("--registers");
  kernel.kernel.shared_bytes = flags.size("--shared-bytes");
  kernel.kernel.takes_base = flags.says("--takes-base");
  if (flags.has("--split-keys")) {
    request.split = dp::splits::fixed_size(flags.size("--split-keys"));
  } else if (flags.has("--splits")) {
    request.split = dp::splits::fixed_count(flags.size("--splits"));
  }
  return request;
}

Report explain_attention(Flags& flags) {
  const dp::Policy policy = flags.policy(flags.limits(), "fold");
  const Numbers lengths = flags.list("--lengths");
  const Numbers queries = flags.list("--queries");
  const bool has_bound = flags.has("--batch") || flags.has("--max-keys");
  if (!has_bound && lengths.empty()) throw UsageError{"give --lengths, or --batch and --max-keys"};
  dp::AttentionBound bound;
  bound.batch = has_bound ? flags.needed_size("--batch") : lengths.size();
  bound.keys = has_bound ? flags.needed_size("--max-keys")
                         : *std::max_element(lengths.begin(), lengths.end());
  if (std::any_of(queries.begin(), queries.end(), [](uint64_t count) { return count > 1; })) {
    const dp::Size tokens = std::accumulate(queries.begin(), queries.end(), dp::Size{0});
    bound.tokens = dp::max_of(tokens, bound.batch);
  }
  dp::AttentionRequest request = attention_request(flags, bound);

  const dp::AttentionStep step{lengths, queries};
  if (has_bound) {
    const auto graph = dp::plan_attention_bound(policy, request, bound);
    if (!graph || lengths.empty()) return explain(graph, flags);
    if (const auto work = graph->work_of(step); !work)
      return explain(dp::Result<>{work.error()}, flags);
    if (!graph->work.is_split) request.split = dp::splits::none;
  }
  const auto plan = dp::plan_attention(policy, request, step);
  Report report = explain(plan, flags);
  Numbers splits;
  for (size_t i = 0; plan && i < lengths.size(); ++i) {
    const uint64_t seen = dp::seen_keys(request, lengths[i], step.queries_of(i))->keys.count;
    splits.push_back(
        step.queries_of(i) == 0 ? 0 : dp::count_splits(seen, plan->work.keys_per_split).value());
  }
  report.add("splits", splits);
  return report;
}

Report explain_moe(Flags& flags) {
  const dp::Policy policy = flags.policy(flags.limits(), "split");
  const dp::Routing routing{flags.size("--tokens"), flags.size("--top-k"), flags.size("--experts"),
                            flags.size_or_assume("--tile-m", 64),
                            flags.optional_size("--local-experts")};
  dp::ExpertGemm gemm{flags.size("--n"), flags.size("--k"), flags.has("--routed-input")};
  const dp::ElementType type = flags.pick("--type", input_types).value;
  gemm.type = type == dp::ElementType::fp8_e4m3 ? dp::ElementType::bf16 : type;
  gemm.weights = flags.has("--weights") ? weights_of(flags) : dp::Weights{dp::formats::plain(type)};
  gemm.tile_k = 32;
  dp::Kernel kernel{
      "experts", {policy.fit_group_size(128)}, {flags.size_or_assume("--tile-n", 64)}};
  kernel.adds_remainders = flags.says("--adds-remainders");
  const auto sort = dp::plan_expert_sort(policy, routing);
  const auto product = dp::plan_expert_gemm(policy, routing, gemm, kernel);
  const bool shows_sort = flags.has("--sort");
  return explain(product && (shows_sort || !sort) ? sort : product, flags);
}

/// Each buffer's place in the request, by its name. A map never moves its strings.
using Entries = std::map<std::string, size_t>;

void put_inside(const std::string& text, const Entries& entries,
                std::vector<dp::ArenaBuffer>& buffers) {
  const std::vector<std::string> parts = parts_of(text, ':');
  if (parts.size() != 3) throw UsageError{"--inside: '" + text + "' is not NAME:OTHER:OFFSET"};
  const auto entry_of = [&](const std::string& name) {
    const auto found = entries.find(key_name("--inside", name));
    if (found == entries.end()) throw UsageError{"--inside: no --buffer is named '" + name + "'"};
    return found->second;
  };
  dp::Inside& inside = buffers[entry_of(parts[0])].inside;
  if (inside.buffer.given()) throw UsageError{"--inside: '" + parts[0] + "' is placed twice"};
  inside = {entry_of(parts[1]), byte_count("--inside", parts[2])};
}

Report explain_arena(Flags& flags) {
  if (!flags.has("--buffer")) throw UsageError{"--buffer is required"};
  const bool in_pieces = flags.has("--pieces");
  Entries entries;
  std::vector<dp::ArenaBuffer> buffers;
  for (const std::string& text : flags.given.at("--buffer")) {
    const std::vector<std::string> parts = parts_of(text, ':');
    if (parts.size() != 4)
      throw UsageError{"--buffer: '" + text + "' is not NAME:BYTES:FIRST:LAST"};
    const auto [entry, is_new] = entries.emplace(key_name("--buffer", parts[0]), buffers.size());
    if (!is_new) throw UsageError{"--buffer: the name '" + entry->first + "' is given twice"};
    buffers.push_back({entry->first.c_str(), byte_count("--buffer", parts[1]),
                       decimal("--buffer", parts[2]), decimal("--buffer", parts[3]), in_pieces});
  }
  if (flags.has("--inside")) {
    for (const std::string& text : flags.given.at("--inside")) {
      put_inside(text, entries, buffers);
    }
  }
  std::vector<dp::ArenaPlace> places(buffers.size());
  dp::ArenaRequest request{buffers.data(), buffers.size(), places.data()};
  request.sharing =
      flags.says("--read-only-inputs") ? dp::ArenaSharing::arenas : dp::ArenaSharing::ranges;
  const auto layout = dp::plan_arena(flags.limits(), request);
  Report report = explain(layout, flags);
  if (flags.has("--svg") && layout) report.picture = draw_arenas(request, *layout);
  if (!layout) return report;
  Numbers sizes;
  for (uint64_t arena = 0; arena < layout->arenas; ++arena) {
    sizes.push_back(dp::arena_bytes(request, arena));
  }
  report.add("arena_bytes", sizes);
  for (size_t i = 0; i < buffers.size(); ++i) {
    report.add(std::string{"buffer_"} + buffers[i].name,
               Numbers{places[i].arena, places[i].offset_bytes});
  }
  return report;
}

}  // namespace

std::vector<Command> model_commands() {
  const std::vector<Flag> attention = {
      {Use::required, "--heads", "N", "Query heads"},
      {Use::required, "--kv-heads", "N", "Key heads"},
      {Use::required, "--head-dim", "N", "The size of a head"},
      {Use::optional, "--lengths", "LIST", "The keys of each sequence, also under a window"},
      {Use::optional, "--queries", "LIST", "The query tokens of each sequence; default 1 each"},
      {Use::optional, "--batch", "N", "With --max-keys: a bound on all steps, for graph capture"},
      {Use::optional, "--max-keys", "N", "The most keys of any sequence"},
      {Use::optional, "--window", "N", "A query sees at most the last N keys"},
      {Use::optional, "--type", "fp16|bf16|fp32|fp8", "Default fp16"},
      {Use::optional, "--cache-format", "FORMAT", "A quantized cache, named as in gather --type"},
      {Use::optional, "--bits", "N", "With --cache-format: as in gather"},
      {Use::optional, "--block", "N", "With --cache-format: as in gather"},
      {Use::optional, "--value-dim", "N", "The size of a value head; default --head-dim"},
      {Use::optional, "--key-tile", "N", "The kernel's keys at a time; default 128"},
      {Use::optional, "--query-rows", "N",
       "The rows that a group stores; default those of one token, or 64 in a prefill"},
      {Use::optional, "--group", "N", "Threads per group; default 128"},
      {Use::optional, "--registers", "N", "Registers per thread"},
      {Use::optional, "--shared-bytes", "N", "Shared memory per group"},
      {Use::optional, "--split-keys", "N", "A fixed size of split; default chosen"},
      {Use::optional, "--splits", "N", "A fixed count of splits; 1 never splits"},
      {Use::optional, "--max-splits", "N", "The most splits that the kernel takes"},
      {Use::optional, "--dense-partials", "",
       "The kernel stores the same number of splits for every sequence"},
      {Use::optional, "--power-of-two-splits", "",
       "With --dense-partials: that number must be a power of two"},
      {Use::optional, "--page-tokens", "N", "With --pool-pages: a paged cache; default contiguous"},
      {Use::optional, "--pool-pages", "N", "The pages of the whole pool"},
      {Use::optional, "--page-stride", "N", "The elements from one page to the next"},
      {Use::optional, "--token-stride", "N",
       "With --head-stride: the elements from one token to the next"},
      {Use::optional, "--head-stride", "N", "The elements from one key head to the next"},
      {Use::optional, "--table-columns", "N",
       "The length of a row of the page table; default the pages of the longest sequence"},
      {Use::optional, "--shares-pages", "", "Sequences may have pages in common"},
      {Use::optional, "--cores", "N", "Default the preset's"},
      partial_type_flag(),
      base_flag(),
      launch_flag()};
  const std::vector<Flag> moe = {
      {Use::required, "--tokens", "N", "The tokens to route"},
      {Use::required, "--top-k", "N", "The experts of each token"},
      {Use::required, "--experts", "N", "All experts"},
      {Use::optional, "--local-experts", "N", "Those that this device holds; default all"},
      {Use::required, "--n", "N", "The rows of an expert's weights"},
      {Use::required, "--k", "N", "The columns of an expert's weights"},
      {Use::required, "--type", "bf16|fp16|fp32|fp8", "With fp8, only the weights are fp8"},
      {Use::optional, "--tile-m", "N", "Routed rows per tile; default 64"},
      {Use::optional, "--tile-n", "N", "Columns per tile; default 64"},
      {Use::optional, "--routed-input", "", "The input has a row for each routed row"},
      {Use::optional, "--sort", "", "Show the launches of the sort, and not of the GEMM"},
      remainders_flag(),
      launch_flag()};
  const std::vector<Flag> arena = {
      device_flag(),
      {Use::repeated, "--buffer", "NAME:BYTES:FIRST:LAST",
       "A buffer that is live from launch FIRST through LAST; repeat it"},
      {Use::repeated, "--inside", "NAME:OTHER:OFFSET",
       "Buffer NAME lies within buffer OTHER, at that offset in bytes; repeat it"},
      {Use::optional, "--pieces", "", "Buffers are bound in pieces, so they may exceed a binding"},
      {Use::optional, "--read-only-inputs", "",
       "Buffers that are live together get different arenas; default off, also on WebGPU"},
      svg_flag()};
  return {
      {"attention", "Plan attention, with split keys and a paged or contiguous cache",
       "--device h100 --heads 32 --kv-heads 8 --head-dim 128 --lengths 8192,100 --split-keys 2048\n"
       "splits=4,1\nwork_items=5",
       explain_attention, with_policy("fold", attention)},
      {"moe", "Plan the sort and the grouped GEMM of a mixture of experts",
       "--device h100 --tokens 8192 --top-k 10 --experts 512 --n 1024 --k 2048 --type bf16\n"
       "routed_rows=81920\nrow_tiles=1784",
       explain_moe, with_policy("split", with_weights(moe))},
      {"arena", "Lay out buffers so that those which are never live together share memory",
       "--device webgpu --buffer x:4096:0:1 --buffer y:1024:1:2 --buffer z:4096:2:3\n"
       "total_bytes=5120\nbuffer_z=0,0",
       explain_arena, arena}};
}
