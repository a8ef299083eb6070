# shellcheck shell=bash
# Cores and child processes, for the launchers and the recipes. Needs bash 4.4 or later.

# The cores that this process may use. Left alone, nproc would answer with OMP_NUM_THREADS.
count_cores() {
  env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc 2> /dev/null || getconf _NPROCESSORS_ONLN
}

is_count() { [[ $1 =~ ^[1-9][0-9]{0,8}$ ]]; }

# Wait until fewer than N background jobs are running.
wait_for_slot() {
  while (($(jobs -rp | wc -l) >= $1)); do
    wait -n || true
  done
}

# Children that this script didn't start, such as the tee of `run.sh > >(tee log)`.
_inherited=$(pgrep -d ' ' -P $$ || true)

# For an EXIT trap. Jobs stay in the caller's process group, so that Ctrl-Z and a signal to the group reach them.
stop_children() {
  _stop_children_of $$
  wait
}

_stop_children_of() {
  local child
  for child in $(pgrep -P "$1"); do
    [[ " $_inherited " == *" $child "* ]] || stop_process "$child"
  done
}

# Stop a process and all that it started.
stop_process() {
  kill -STOP "$1" 2> /dev/null || return 0 # so that it starts nothing while its children are listed
  _stop_children_of "$1"
  { kill -TERM "$1" && kill -CONT "$1"; } 2> /dev/null || true
}
