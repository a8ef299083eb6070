# shellcheck shell=bash disable=SC2034,SC2154
# Handing a job to the launcher that --cmd names: run-local, run-slurm, or one of Kaldi's.

_choose_launcher() {
  local cores program
  cores=$(count_cores)
  if [[ $cmd == */* && -f $(absolute_path "$cmd") ]]; then _launcher=("$cmd"); else read -ra _launcher <<< "$cmd"; fi
  if [[ ${_launcher[0]-} == */* ]]; then
    program=$(absolute_path "${_launcher[0]}")
    [[ ! -f $program ]] || _launcher[0]=$program
  fi
  (cd -- "$recipe_folder" && command -v -- "${_launcher[0]-}" > /dev/null) || usage_error "--cmd: cannot run '$cmd'"
  [[ " ${_launcher[*]:1}" != *' --num-threads'* ]] ||
    usage_error "--cmd: the recipe sets each job's --num-threads, so give that option to the recipe itself"
  _runs_here=false _nj_given=$nj
  if [[ ${_launcher[0]##*/} =~ ^(run-local|run\.pl)$ ]]; then
    _runs_here=true
    num_threads=$((num_threads && num_threads < cores ? num_threads : cores))
    nj=${nj:-$num_threads}
  else
    num_threads=${num_threads:-$((cores < 4 ? cores : 4))} nj=${nj:-$cores}
  fi
}

# _launch --shards N LOG_NAME STAGE ARGS...: as N jobs, or as one that doesn't shard if N is empty.
_launch() {
  local shards=$2 log_name=$3 threads=$num_threads program arguments log word words=() launch=() shard=()
  shift 3
  program=$(_stage_path "$1")
  mapfile -td '' arguments < <(_with_configs "${@:2}")
  [[ -z $shards ]] || threads=$((num_threads > shards ? num_threads / shards : 1))
  if $dry_run && $_runs_here; then
    for word in $(seq "${shards:-1}"); do
      print_command speaker-age "$program" ${shards:+--shard "$word/$shards"} --num-threads "$threads" "${arguments[@]}"
    done
    return
  fi

  log=$work/log
  $dry_run || log=$(_log_folder) || return
  log+=/$log_name${shards:+.JOB}.log
  launch=("${_launcher[@]}" --num-threads "$threads")
  if [[ $shards ]]; then
    ! $_runs_here || launch+=(--max-jobs-run $((num_threads / threads)))
    launch+=("JOB=1:$shards") shard=(--shard "JOB/$shards")
  fi
  for word in --num-threads "$threads" "${arguments[@]}"; do words+=("$(_quote "$word")"); done
  launch+=("$log" speaker-age "$(_quote "$program")" "${shard[@]}" "${words[@]}")
  if $dry_run; then
    echo "($(print_command cd "$recipe_folder") && $(print_command "${launch[@]}"))"
  else
    _note_job "$@"
    interruptibly "${launch[@]}" || return 1
    _show_warnings "$log" "${shards:-1}"
  fi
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
