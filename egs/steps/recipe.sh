# shellcheck shell=bash
# What every run.sh shares. A recipe starts like this:
#
#   #!/usr/bin/env bash
#   # The comment at the top is the recipe's --help; the common options are added to it.
#   set -euo pipefail
#   . "$(dirname "$0")/path.sh"
#   . "$steps/recipe.sh"
#
#   presets=("$conf/kelly2013.toml")  # for every stage; the user's --config wins over them
#   corpus='' test_seconds=30 skip_bad=false
#   path_options=(corpus)             # made absolute
#   options=(test_seconds skip_bad)   # one that starts as true or false may stand alone: --skip-bad
#                                     # one that starts as an array, tags=(), may be repeated
#   parse_options "$@"
#
#   if step 1 "Features"; then
#     run_shards feats extract-feats "$work/data" "$work/feats"
#   fi
#
# parse_options "$@"                  reads `--name value` and `--name=value`; sets work, stage, stop_stage, nj, cmd and
#                                     num_threads too; changes into the recipe's folder
# usage_error MESSAGE                 exits with 2
# die MESSAGE                         exits with 1
# step N TITLE                        true, and prints the title, if N is within --stage and --stop-stage; see steps.sh
# setting DEFAULT STAGE.OPTION[,...]  prints what the presets and --config set, for a value that several stages need
# run_job LOG_NAME STAGE ARGS...      runs a stage (or local/x.py) through $cmd, with --num-threads, the presets and
#                                     --config; the log is $work/log/LOG_NAME.log. `--preset FILE` in ARGS adds a preset
# run_shards LOG_NAME STAGE ARGS...   the same as $nj jobs, each with --shard JOB/$nj
# run_here STAGE ARGS...              as run_job, without $cmd or a log
# without_config COMMAND...           runs it with neither the presets nor --config
# interruptibly COMMAND...            runs any other long command, so that a signal stops the recipe at once
# side_by_side CALL [--and CALL]...   runs independent commands or functions at once, sharing the cores; may be nested.
#                                     Each runs in a subshell. If one fails, no more start, and the call fails
# for_each FUNCTION ITEM...           side_by_side FUNCTION ITEM --and FUNCTION ITEM ...
# write_file FILE COMMAND...          puts the command's output in FILE, all or nothing; an equal file is left alone,
#                                     and one that it didn't write, or that was edited since, is refused
#
# systems.sh has the functions that put a system in the report.
#
# Bash turns `set -e` off inside a condition, so call these as plain statements, never after `if` or before `||`.

# shellcheck source=bin/lib/processes.sh
. "$(dirname "$(command -v run-local)")/lib/processes.sh"
# shellcheck source=egs/steps/systems.sh
. "$(dirname "${BASH_SOURCE[0]}")/systems.sh"
# shellcheck source=egs/steps/steps.sh
. "$(dirname "${BASH_SOURCE[0]}")/steps.sh"
# shellcheck source=egs/steps/work_folder.sh
. "$(dirname "${BASH_SOURCE[0]}")/work_folder.sh"

recipe_folder=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
recipe_name=${recipe_folder##*/} caller=$PWD
options=() path_options=() presets=() config='' _configs=() _typed=()
work=exp/$recipe_name stage=0 stop_stage=999 nj='' num_threads='' cmd=run-local

COMMON_HELP="
Options of every recipe:
  --work DIR        where everything is written (default: $work)
  --config FILE     options of the stages, which win over the recipe's presets in conf/; repeatable
  --extra-system NAME=SCORES
                    add your own scores of the recipe's trials to the report, as Kaldi text or an archive; repeatable
  --stage N         start at step N
  --stop-stage N    stop after step N
  --nj N            jobs for the stages that shard (default: one for each core)
  --cmd LAUNCHER    run-local, run-slurm or a Kaldi launcher, with its options (default: from cmd.sh)
  --num-threads N   on this machine, the most cores in use (default: all);
                    on a cluster, the cores of a job that doesn't shard (default: up to 4)"

die() {
  echo "$recipe_name: error: $1" >&2
  exit 1
}

usage_error() {
  printf '%s: %s\nTry --help.\n' "$recipe_name" "$1" >&2
  exit 2
}

parse_options() {
  # shellcheck source=/dev/null
  [[ ! -f $recipe_folder/cmd.sh ]] || . "$recipe_folder/cmd.sh"
  path_options+=(work)
  _read_options "$@"
  local _name
  for _name in stage stop_stage; do
    [[ ${!_name} =~ ^(0|-?[1-9][0-9]{0,8})$ ]] || usage_error "--${_name//_/-} needs a whole number, not '${!_name}'"
  done
  ((stage <= stop_stage)) || usage_error "--stage $stage is after --stop-stage $stop_stage"
  for _name in nj num_threads; do
    is_count "${!_name:-1}" || usage_error "--${_name//_/-} needs a whole number above 0, not '${!_name}'"
  done
  for _name in "${path_options[@]}"; do
    [[ -z ${!_name} ]] || printf -v "$_name" %s "$(_absolute "${!_name}")"
  done
  ((${#_configs[@]})) || _configs=(${config:+"$config"})
  for config in "${_configs[@]}"; do
    [[ -f $config ]] || usage_error "--config: $config is not a file"
  done
  _choose_launcher
  cd -- "$recipe_folder" || exit 1
  claim_work_folder
  trap _end_run EXIT
  # Else the exit trap could take a signal for success.
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
  _read_extra_systems
}

_end_run() {
  local status=$?
  stop_children
  ((status)) || (_end_step) || status=1
  ((status == 0)) || _results_current=false
  release_work_folder $_results_current
  exit $status
}

_read_options() {
  local _flag _name _known=" stage stop_stage nj cmd num_threads config extra_system ${options[*]} ${path_options[*]} "
  while (($#)); do
    case $1 in
      -h | --help) print_header && echo "$COMMON_HELP" && exit ;;
      --?*) _flag=${1%%=*} _name=${_flag#--} _name=${_name//-/_} ;;
      *) usage_error "unexpected argument '$1'" ;;
    esac
    [[ $_name != *' '* && $_known == *" $_name "* ]] || usage_error "no such option: $_flag"
    [[ $1 != *=* ]] || set -- "$_flag" "${1#*=}" "${@:2}"
    if [[ ${!_name-} =~ ^(true|false)$ ]] && ! _is_array "$_name"; then
      [[ ${2---} != --* ]] || set -- "$_flag" true "${@:2}"
      [[ $2 =~ ^(true|false)$ ]] || usage_error "$_flag is true or false, not '$2'"
    fi
    [[ ${2-} && $2 != --* ]] || usage_error "$_flag needs a value"
    _typed+=("$_name")
    case $_name in
      config) _configs+=("$(_absolute "$2")") ;;
      extra_system) _add_extra_system "$2" ;;
      *) if _is_array "$_name"; then _append "$_name" "$2"; else printf -v "$_name" %s "$2"; fi ;;
    esac
    shift 2
  done
}

_is_array() { [[ $(declare -p "$1" 2> /dev/null) == 'declare -a'* ]]; }

_append() {
  local -n _values=$1
  if [[ " ${path_options[*]} " == *" $1 "* ]]; then _values+=("$(_absolute "$2")"); else _values+=("$2"); fi
}

_absolute() {
  case $1 in
    /*) printf %s "$1" ;;
    \~/*) printf %s "$HOME/${1:2}" ;; # the shell leaves the ~ of --work=~/x alone
    *) printf %s "$PWD/${1#./}" ;;
  esac
}

_choose_launcher() {
  local cores
  cores=$(count_cores)
  if [[ $cmd == */* && -f $cmd ]]; then _launcher=("$cmd"); else read -ra _launcher <<< "$cmd"; fi
  [[ ${_launcher[0]-} != */* || ! -f ${_launcher[0]} ]] || _launcher[0]=$(_absolute "${_launcher[0]}")
  (cd -- "$recipe_folder" && command -v -- "${_launcher[0]-}" > /dev/null) || usage_error "--cmd: cannot run '$cmd'"
  _runs_here=false _nj_given=$nj
  if [[ ${_launcher[0]##*/} =~ ^(run-local|run\.pl)$ ]]; then
    _runs_here=true
    num_threads=$((num_threads && num_threads < cores ? num_threads : cores))
    nj=${nj:-$num_threads}
  else
    num_threads=${num_threads:-$((cores < 4 ? cores : 4))} nj=${nj:-$cores}
  fi
}

setting() {
  local value='' files=("${presets[@]}" "${_configs[@]}") names=${2//,/ } name
  for name in $names; do
    # Most runs set none of these, and need not start Python.
    ! grep -qsF -- "${name%%.*}" "${files[@]}" /dev/null || { value=$(speaker-age config-value "$2" "${files[@]}") || exit 1; break; }
  done
  printf '%s' "${value:-$1}"
}

without_config() {
  local presets=() _configs=()
  "$@"
}

# _with_configs ARGS...: sets _arguments. A stage lets later files win: the recipe's presets, the job's, the user's.
_with_configs() {
  local file files=("${presets[@]}") others=()
  while (($#)); do
    if [[ $1 == --preset ]]; then files+=("$2") && shift; else others+=("$1"); fi
    shift
  done
  _arguments=()
  for file in "${files[@]}" "${_configs[@]}"; do _arguments+=(--config "$file"); done
  _arguments+=("${others[@]}")
}

# Bash holds a trap back until a command in the foreground has ended.
interruptibly() {
  "$@" <&0 &
  wait $!
}

run_here() {
  require_claim
  _note_paths "$@"
  _with_configs "${@:2}"
  interruptibly speaker-age "$1" --num-threads "$num_threads" "${_arguments[@]}"
}

run_job() { _launch "$num_threads" '' "$@"; }

run_shards() { _launch $((num_threads > nj ? num_threads / nj : 1)) "$nj" "$@"; }

_launch() {
  local threads=$1 shards=$2 log words=() word range=() shard=()
  log=$(_log_folder)/$3 || return
  require_claim
  _note_paths "${@:4}"
  _with_configs "${@:5}"
  for word in speaker-age "$4" --num-threads "$threads" "${_arguments[@]}"; do
    words+=("$(_quote "$word")")
  done
  if [[ $shards ]]; then
    ! $_runs_here || range=(--max-jobs-run $((num_threads / threads)))
    range+=("JOB=1:$shards") shard=(--shard "JOB/$shards") log+=.JOB
  fi
  interruptibly "${_launcher[@]}" --num-threads "$threads" "${range[@]}" "$log.log" \
    "${words[@]:0:2}" "${shard[@]}" "${words[@]:2}" || return 1
  _show_warnings "$log.log" "${shards:-1}"
}

# Nobody reads the log of a job that succeeded.
_show_warnings() {
  local job
  for ((job = 1; job <= $2; job++)); do
    grep -hs '^[a-z-]*: warning: ' "${1/JOB/$job}" || true
  done | awk '!seen[$0]++' >&2
}

# Launchers rejoin the words for bash, add quotes to those with white space, and replace JOB in all of them.
# A word written as $'..\x20..' comes through unchanged.
_quote() {
  local LC_ALL=C rest=$1 quoted='' code
  while [[ $rest =~ ^([A-Za-z0-9_./,:=+@%-]*)([^A-Za-z0-9_./,:=+@%-])(.*)$ ]]; do
    printf -v code '\\x%02x' "'${BASH_REMATCH[2]}"
    quoted+=${BASH_REMATCH[1]}$code rest=${BASH_REMATCH[3]}
  done
  quoted+=$rest quoted=${quoted//JOB/'\x4aOB'}
  if [[ $1 && $quoted == "$1" ]]; then printf %s "$1"; else printf "\$'%s'" "$quoted"; fi
}

# Kaldi's launchers both open a log's path and paste it into shell code, so no quoting can protect it.
# They get a link with a plain name, where the nodes can see it: in the home directory, or else above the work folder.
_log_folder() {
  local folder=$work/log place places link
  mkdir -p -- "$folder" || return
  if [[ $folder == *JOB* || ($folder == *[^[:alnum:]_./+-]* && ${_launcher[0]##*/} != run-@(local|slurm)) ]]; then
    place=${folder%%JOB*} place=${place%%[^[:alnum:]_./+-]*}
    places=("${XDG_CACHE_HOME:-${HOME-}/.cache}/speaker-age" "${place%/*}")
    ! $_runs_here || places+=("${TMPDIR:-/tmp}")
    for place in "${places[@]}"; do
      [[ $place ]] || continue
      link=$place/.speaker-age-log-$UID-$(cksum <<< "$folder" | tr ' ' -)
      [[ $link -ef $folder ]] || { mkdir -p -- "$place" && ln -sfn -- "$folder" "$link"; } 2> /dev/null || true
      [[ ! $link -ef $folder ]] || break
    done
    [[ $link -ef $folder ]] || die "this launcher needs a plain name for $folder: set XDG_CACHE_HOME to a folder that the nodes share"
    folder=$link
  fi
  printf %s "$folder"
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
  for _word in "$@" --and; do
    [[ $_word == --and ]] || { _call+=("$_word") && continue; }
    wait_for_slot $_width
    for _pid in "${_pids[@]}"; do
      kill -0 "$_pid" 2> /dev/null || wait "$_pid" || break 2
    done
    _turn=$((_turn + 1))
    {
      printf -v _place '%s.%04d' "$_place" $_turn
      "${_call[@]}"
    } &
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

write_file() {
  local _file=$1 _partial=${1%/*}/.${1##*/}.$HOSTNAME.$BASHPID.partial _ledger _old='' _new
  mkdir -p -- "${_file%/*}"
  # In the background, `set -e` still holds inside the command.
  "${@:2}" > "$_partial" &
  wait $! || { rm -f -- "$_partial" && return 1; }
  _note_paths "${@:2}" "$_file"
  _ledger=$work/.recipe/files/$(sha256sum <<< "${_file#"$work"/}" | cut -c 1-32) _new=$(sha256sum < "$_partial")
  [[ ! -f $_file ]] || _old=$(sha256sum < "$_file")
  if [[ $_old == "$_new" ]]; then
    rm -- "$_partial"
  elif [[ -e $_file || -L $_file ]] && ! grep -qsxF -- "${_old:-no file}" "$_ledger"; then
    rm -- "$_partial"
    die "$_file: exists, and is not as the recipe left it; move it away"
  else
    _remember "$_ledger" "$_old"$'\n'"$_new" # after an interruption, both are known
    mv -- "$_partial" "$_file"
  fi
  _remember "$_ledger" "$_new"
}
