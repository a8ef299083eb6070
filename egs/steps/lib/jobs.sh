# shellcheck shell=bash disable=SC2034,SC2154
# Running commands. With --dry-run, these functions print each stage's command in place of running it.
#
# run_job LOG_NAME STAGE ARGS...      runs `speaker-age STAGE ARGS...` through --cmd, with --num-threads, the presets and
#                                     --config. STAGE may be local/x.py. The log is WORK/log/LOG_NAME.log.
#                                     `--preset FILE` among ARGS adds a preset for this job
# run_shards LOG_NAME STAGE ARGS...   the same as $nj jobs, each with --shard JOB/$nj
# run_here STAGE ARGS...              as run_job, but on this machine, and printing to the terminal
# run_command COMMAND...              runs any other program on this machine
# run_script SCRIPT ARGS...           runs a script of steps/, with the recipe's --work, --cmd, presets and so on
# without_config COMMAND...           runs one of the above with neither the presets nor --config
# from_callers_folder COMMAND...      runs it where the user is, which is where the paths in an scp start
# side_by_side CALL [--and CALL]...   runs independent commands or functions at once, sharing the cores; may be nested.
#                                     Each runs in a subshell. If one fails, no more start, and the call fails
# for_each FUNCTION ITEM...           side_by_side FUNCTION ITEM --and FUNCTION ITEM ...
# holds QUESTION PATH...              true if `speaker-age ask-data` says so; a dry run assumes so until the data exists
# may_exist FILE                      true if the file exists; a dry run assumes so until the file's folder exists

. "$steps/lib/launching.sh"

run_job() { _launch --shards '' "$@"; }

run_shards() { _launch --shards "$nj" "$@"; }

run_here() {
  local arguments
  mapfile -td '' arguments < <(_with_configs "${@:2}")
  _note_job "$@"
  run_command speaker-age "$(_stage_path "$1")" --num-threads "$num_threads" "${arguments[@]}"
}

run_command() {
  if $dry_run; then print_command "$@"; else interruptibly "$@"; fi
}

run_script() {
  SPEAKER_AGE_CALLER=$caller interruptibly bash "$1" --work "$work" --cmd "$cmd" --num-threads "$num_threads" \
    ${_nj_given:+--nj "$_nj_given"} --dry-run "$dry_run" "${presets[@]/#/--preset=}" "${config[@]/#/--config=}" \
    "${extra_system[@]/#/--extra-system=}" "${@:2}"
}

without_config() {
  local presets=() config=()
  "$@"
}

from_callers_folder() {
  cd -- "$caller" || return
  "$@"
  cd -- "$recipe_folder" || return
}

holds() {
  local answer=true
  if $dry_run && [[ ! -e ${!#} ]]; then
    echo "# assuming that this will print true: $(print_command speaker-age ask-data "$@")"
  else
    answer=$(speaker-age ask-data "$@") || exit 1
  fi
  $answer
}

may_exist() {
  [[ ! -e $1 ]] || return 0
  $dry_run && [[ ! -d ${1%/*} ]] && echo "# assuming that this file will exist: $(print_command "$1")"
}

# Prints a command so that a shell reads the same words back. Only the words that need quotes get them.
print_command() {
  local word line=''
  for word; do
    [[ $word =~ ^[A-Za-z0-9_./,:=+@%-]+$ ]] || word=${word@Q}
    line+=" $word"
  done
  printf '%s\n' "${line# }"
}

# Bash holds a trap back until a command in the foreground has ended.
interruptibly() {
  $dry_run || require_claim
  "$@" <&0 &
  $dry_run || note_process $!
  wait $!
}

_stage_path() {
  if [[ $1 == *.py && $1 != /* ]]; then printf %s "$recipe_folder/$1"; else printf %s "$1"; fi
}

# Prints a stage's arguments, each ended by a null, with a --config for each file. A stage lets later files win: the
# recipe's presets, then the job's, then the user's.
_with_configs() {
  local file word files=("${presets[@]}") others=()
  while (($#)); do
    if [[ $1 == --preset ]]; then files+=("$2") && shift; else others+=("$1"); fi
    shift
  done
  for file in "${files[@]}" "${config[@]}"; do printf '%s\0' --config "$file"; done
  for word in "${others[@]}"; do printf '%s\0' "$word"; done
}

side_by_side() {
  local _word _call=() _width=1 _pids=() _pid _failed=0
  for _word; do
    [[ $_word != --and ]] || _width=$((_width + 1))
  done
  local num_threads=$num_threads nj=$nj
  if $_runs_here; then
    _width=$((_width < num_threads ? _width : num_threads))
    num_threads=$((num_threads / _width)) nj=${_nj_given:-$num_threads}
  fi
  ! $dry_run || _width=1 # so that the commands are printed in order
  for _word in "$@" --and; do
    [[ $_word == --and ]] || { _call+=("$_word") && continue; }
    wait_for_slot $_width
    for _pid in "${_pids[@]}"; do
      kill -0 "$_pid" 2> /dev/null || wait "$_pid" || break 2
    done
    { "${_call[@]}"; } & # in braces, the subshell ignores Ctrl-C, and so lives to have its jobs stopped
    _pids+=($!) _call=()
  done
  for _pid in "${_pids[@]}"; do
    wait "$_pid" || _failed=1
  done
  return $_failed
}

for_each() {
  local _item _calls=()
  for _item in "${@:2}"; do
    _calls+=(--and "$1" "$_item")
  done
  side_by_side "${_calls[@]:1}"
}
