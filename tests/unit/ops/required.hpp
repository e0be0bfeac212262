// Sets the required fields of a request, for the tests that are about other fields.
#pragma once

#include <dispatchplan/ops/attention/request.hpp>
#include <dispatchplan/ops/chunked/ascend.hpp>
#include <dispatchplan/ops/chunked/gpu.hpp>

/// A layer with a decode kernel that pads no rows, in which one sequence may hold the whole pool.
constexpr dispatchplan::AttentionRequest decoding(dispatchplan::AttentionRequest request) {
  request.kernel.query_rows = request.heads / request.kv_heads;
  request.cache.table_columns = request.cache.pages;
  return request;
}

constexpr dispatchplan::ChunkedRequest on_plain_grids(dispatchplan::ChunkedRequest request) {
  request.convention = dispatchplan::ChunkedConvention::plain;
  return request;
}

constexpr dispatchplan::AscendRequest unreserved(dispatchplan::AscendRequest request) {
  request.reserve_bytes = 0;
  return request;
}
