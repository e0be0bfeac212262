# Sets up the scripts in this folder. It makes a release of the working tree, both as a git
# repository and as a source archive, and a consumer whose main.cpp is the README's first program.
# ORIGINS lists where each way of installing takes the release from: `archive`, `git` or both.
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"
set -e
read -r major minor patch < <(sed -n 's/^#define DISPATCHPLAN_VERSION_[A-Z]* //p' \
  "$root/include/dispatchplan/core/config.hpp" | xargs)
version=$major.$minor.$patch

export GIT_CONFIG_GLOBAL=/dev/null
unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE # A git hook sets these to the real repository.
git_url=file://$work/release.git
archive=$work/dispatchplan-$version-source.tar.gz
release() { git -C "$root" --git-dir "$work/release.git" --work-tree . "$@"; }
git init --quiet --bare --initial-branch release "$work/release.git"
release add --all
release -c user.name=test -c user.email=test@example.invalid commit --quiet --message release
release archive --prefix "dispatchplan-$version/" --output "$archive" release
read -r archive_sha256 _ < <(sha256sum "$archive")

# readme_block LANGUAGE: the first such block of the README, from its first C++ block on.
readme_block() {
  awk -v fence="\`\`\`$1" '$0 == "```cpp" { started = 1 }
    inside && $0 == "```" { exit }
    inside
    started && $0 == fence { inside = 1 }' "$root/README.md"
}

consumer=$work/consumer
cp -r "$root/tests/checks/install/consumer" "$consumer"
readme_block cpp >"$consumer/main.cpp"
readme_output=$(readme_block text)
grep -q 'int main(' "$consumer/main.cpp" && [[ $readme_output ]] ||
  fail "the README's first cpp block must be a whole program, with its output in a text block"
set +e

# expect WHAT ACTUAL EXPECTED
expect() {
  [[ $2 == "$3" ]] || fail "$1: expected '$3', got '$2'"
}

prints_the_readme() {
  "$1" >output
  expect "the consumer's output" "$(<output)" "$readme_output"
  cat output
}

with_cmake() {
  cmake -S "$consumer" -B build "$@"
  cmake --build build
  prints_the_readme build/consumer
}

# from_origin ORIGIN COMMAND...: runs the command with `origin` set, and the release in `source`.
from_origin() {
  origin=$1 source=$PWD/source
  case $origin in
    archive) mkdir source && tar -xf "$archive" -C source --strip-components 1 ;;
    git) git clone --quiet "$git_url" source ;;
    *) fail "ORIGINS has '$origin', which is neither archive nor git" ;;
  esac
  "${@:2}"
}

# check_way NAME TOOLS COMMAND...: a `check` for each origin.
check_way() {
  local origin
  for origin in ${ORIGINS:-archive}; do
    check "$1.$origin" "$2" from_origin "$origin" "${@:3}"
  done
}
