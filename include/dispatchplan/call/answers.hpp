// Remembers what a driver said of each kernel and device, for the optional targets.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>

#include "../core/result.hpp"

DISPATCHPLAN_BEGIN_NAMESPACE

namespace detail {

/// A hash table from a kernel and a device to an `Answer`, which any thread may use. Each set of
/// template arguments has its own table, and entries stay until the program ends.
template <class Owner, class Answer, std::size_t Buckets>
class Answers {
 public:
  /// The answer that is kept for a kernel and a device, or null if there is none yet.
  static const Answer* find(const void* function, int device) noexcept {
    const Entry* entry = bucket(function).load(std::memory_order_acquire);
    while (entry != nullptr && (entry->function != function || entry->device != device)) {
      entry = entry->next;
    }
    return entry == nullptr ? nullptr : &entry->answer;
  }

  /// The answer that is kept, or else the one that `ask()` gives as a `Result`, which is then kept
  /// unless it is a refusal. No lock is held while the driver works, since that can wait for a
  /// kernel which waits for another thread. So threads that come at once may each ask.
  template <class Ask>
  static Result<const Answer*> add(const void* function, int device, const Ask& ask) noexcept {
    if (const Answer* known = find(function, device)) return known;
    const Result<Answer> answer = ask();
    if (!answer) return answer.error();
    auto* entry = new (std::nothrow) Entry{function, device, bucket(function), *answer};
    if (entry == nullptr) {
      return Error{ErrorCode::short_buffer, "free host memory in bytes", 0, sizeof(Entry),
                   "the target keeps what the driver says; free some memory"};
    }
    while (!bucket(function).compare_exchange_weak(entry->next, entry)) {
      // A failed exchange has put the bucket's current first entry into `entry->next`.
    }
    return &entry->answer;
  }

 private:
  struct Entry {
    const void* function;
    int device;
    const Entry* next;
    Answer answer;
  };

  /// With this initializer the table is set up at compile time. Otherwise GCC would add a guard
  /// variable, and share it among libraries that each have a table of their own.
  struct Bucket {
    std::atomic<const Entry*> first{nullptr};
  };

  static std::atomic<const Entry*>& bucket(const void* function) noexcept {
    static Bucket buckets[Buckets];
    return buckets[reinterpret_cast<std::uintptr_t>(function) % Buckets].first;
  }
};

}  // namespace detail

DISPATCHPLAN_END_NAMESPACE
