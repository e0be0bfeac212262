# Builds digest.cpp and compares what the programs print, for the scripts `run` and `slow`.
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"
here=$root/tests/checks/portability
decodes=$root/tests/runtimes/decodes
tools=${DISPATCHPLAN_TOOLS:-/opt/dispatchplan}
strict=(-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast -Wundef
  -Werror -I"$root/include")

# record COMMAND...: runs a built program, and keeps what it prints, with Unix line ends.
record() {
  "$@" | tr -d '\r' | tee printed
  mv printed digest
  echo "digest $(cksum <digest | cut -d ' ' -f 1)"
}

# native COMPILER FLAG...
native() {
  "$@" "${strict[@]}" "$here/digest.cpp" -o program
  record ./program
}

same_digests() {
  diff --from-file "${digests[@]}" --unified=0
  echo "${#digests[@]} programs agree"
}

# Waits for all checks, and then compares the digests that they recorded.
compare_digests() {
  wait
  digests=("$work"/*/digest)
  if ((${#digests[@]} > 1)); then
    selection=. check same-digests "" same_digests
  fi
}
