# Runs named checks side by side, for install/, portability/ and ../runtimes/browser/. It sets
# `root` to the checkout and `work` to a temporary folder. JOBS is how many run at a time, and the
# script's first argument is a regular expression that selects checks by name.
set -uo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
selection=${1:-.}
touch "$work/outcomes"

# check NAME TOOLS COMMAND...: runs the command under `set -e`, in the folder $work/NAME. If one of
# the tools is missing, that is a skip, or a failure when CI=true. The command's last line is shown.
check() {
  local name=$1 needed=$2 tool
  shift 2
  [[ $name =~ $selection ]] || return 0
  for tool in $needed; do
    command -v "$tool" >/dev/null || [[ -e $tool ]] && continue
    report "$([[ ${CI:-} == true ]] && echo failed || echo skipped)" "$name" "$tool is missing"
    return
  done
  while (($(jobs -pr | wc -l) >= ${JOBS:-$(nproc)})); do
    wait -n
  done
  mkdir "$work/$name"
  {
    (set -e; cd "$work/$name"; "$@") >"$work/$name.log" 2>&1
    if (($? == 0)); then
      report passed "$name" "$(tail -n 1 "$work/$name.log")"
    else
      report failed "$name" $'\n'"$(tail -n 30 "$work/$name.log" | cut -c -300)"
    fi
  } &
}

report() {
  printf '%-8s%-28s%s\n' "$@"
  echo "$1" >>"$work/outcomes"
}

# fail MESSAGE: ends a check.
fail() {
  echo "$*" >&2
  exit 1
}

# Waits for all checks. It succeeds if some passed and none failed.
summarize() {
  wait
  local passed failed skipped
  passed=$(grep -c passed "$work/outcomes")
  failed=$(grep -c failed "$work/outcomes")
  skipped=$(grep -c skipped "$work/outcomes")
  echo "$passed passed, $failed failed, $skipped skipped"
  ((passed > 0 && failed == 0))
}
