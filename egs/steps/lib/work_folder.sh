# shellcheck shell=bash disable=SC2154  # recipe.sh sets work and defines die
# One run at a time in a work folder, and no earlier results that look like its own.
#
# claim_work_folder       at the start; refuses if another run is alive there
# note_process PID        a job of this run, which must not outlive it
# release_work_folder     at the end; results_are_current says whether the results are those of this run's inputs
#
# Network file systems may lack locks. So a run first puts its name in WORK/.recipe/runs, and then looks for others: of
# two that start together, at least one sees the other. Touching that file shows other hosts that the run is alive.
# The file lists the run's processes. If the run alone is killed, its heartbeat or the next run stops them.

HEARTBEAT_SECONDS=5
SILENCE_SECONDS=90 # NFS may show a file's old time for a minute
OUT_OF_DATE=OUT-OF-DATE.txt
_claim=${SPEAKER_AGE_CLAIM-} # the recipes and scripts that a run calls share its claim

# Process ids mean the same only within one boot and one container.
_this_host() { echo "$HOSTNAME.$({ cat /proc/sys/kernel/random/boot_id; readlink /proc/self/ns/pid; } 2> /dev/null | cksum | cut -d ' ' -f 1)"; }

# _process_name PID: with its start time, since ids are reused. Nothing if it has ended.
_process_name() { sed -E 's/.*\) //' "/proc/$1/stat" 2> /dev/null | awk -v pid="$1" '$1 != "Z" { print pid "-" $20 }' || true; }

_is_alive() {
  local name=${1##*/} touched
  if [[ ${name%@*} == "$(_this_host)" ]]; then
    name=${name##*@}
    [[ $(_process_name "${name%-*}") == "$name" ]]
  else
    # Both times are the file server's, so the hosts' clocks need not agree.
    touched=$(stat -c %Y -- "$1" 2> /dev/null) && (($(stat -c %Y -- "$_claim") - touched < SILENCE_SECONDS))
  fi
}

claim_work_folder() {
  local attempt other rival name
  _claim=$work/.recipe/runs/$(_this_host)@$(_process_name $$)
  export SPEAKER_AGE_CLAIM=$_claim
  _existing=$work
  until [[ -e $_existing ]]; do _existing=$(dirname -- "$_existing"); done
  for attempt in 1 2 3; do
    { mkdir -p -- "${_claim%/*}" && touch -- "$_claim"; } || die "cannot write in $work"
    rival=''
    for other in "${_claim%/*}"/*; do
      [[ $other != "$_claim" ]] || continue
      if _is_alive "$other"; then rival=${other##*/}; else _end_claim "$other"; fi
    done
    [[ $rival ]] || break
    rm -f -- "$_claim"
    name=${rival##*@}
    ((attempt < 3)) || die "another run is using $work: process ${name%-*} on ${rival%.*@*}. Wait for it, or give another \
--work. If it was killed on another host, the folder is free $SILENCE_SECONDS s later"
    sleep "0.$((RANDOM % 3))$((RANDOM % 10))" # both may have given way
  done
  # No child of this shell, which waits for its children.
  (_beat < /dev/null &> /dev/null & _process_name $! > "$_claim")

  for name in results.json report.html system.h5; do
    [[ ! -e $work/$name || -e $work/$OUT_OF_DATE ]] ||
      echo "results.json, report.html and system.h5 may be those of earlier data or options: the latest run has not reached \
its end. This note goes when one does." > "$work/$OUT_OF_DATE"
  done
}

_beat() {
  while [[ -e $_claim ]] && _is_alive "$_claim"; do
    touch -c -- "$_claim"
    sleep $HEARTBEAT_SECONDS
  done
  _end_claim "$_claim"
}

# Without its claim, what is left of a run can start no job. A job that went on could replace a later run's output.
_end_claim() {
  local name=${1##*/} process processes=()
  [[ ${name%@*} != "$(_this_host)" ]] || mapfile -t processes 2> /dev/null < "$1" || true
  rm -f -- "$1"
  for process in "${processes[@]:1}"; do # the first is the heartbeat, which ends by itself
    [[ ! -e /proc/${process%-*} || $(_process_name "${process%-*}") != "$process" ]] || stop_process "${process%-*}"
  done
}

note_process() { [[ ! -e $_claim ]] || _process_name "$1" >> "$_claim"; }

# A run that was suspended for long may have been taken for dead.
require_claim() { [[ -z $_claim || -e $_claim ]] || die "another run has taken over $work"; }

release_work_folder() {
  local folder=$work heart
  [[ -e $_claim ]] || return 0
  if $results_are_current; then
    rm -f -- "$work/$OUT_OF_DATE"
  elif [[ -e $work/$OUT_OF_DATE ]]; then
    echo "warning: results.json, report.html and system.h5 in $work may be out of date: this run did not reach its end" >&2
  fi
  ! read -r heart < "$_claim" || stop_process "${heart%-*}"
  _end_claim "$_claim"
  # A run that wrote nothing leaves nothing.
  [[ $_existing == "$work" || $(ls -A -- "$work") != .recipe ]] || rm -f -- "$work"/.recipe/*.{json,unfinished}
  rmdir -- "$work/.recipe/runs" "$work/.recipe" 2> /dev/null || return 0
  while [[ $folder != "$_existing" ]] && rmdir -- "$folder" 2> /dev/null; do folder=$(dirname -- "$folder"); done
}
