# shellcheck shell=bash disable=SC2154  # recipe.sh, which sources this file, sets work and the options
# A recipe's numbered steps. --stage may skip a step only if it ended, and nothing that it read has changed since.
#
# step N TITLE [OPTION OF track-step]...    true, and prints the title, if N is within --stage and --stop-stage
#
# What a step's jobs read in the work folder is taken from their arguments, of which the last is the output. Name the rest:
#   --reads NAME=PATH       a file or folder of the user's
#   --option NAME=VALUE     the value of the recipe's option NAME; compared only if a later run gives that option

_step='' _step_options=() _steps_passed=() _follows_record=false _results_current=true

step() {
  _end_step
  _steps_passed+=("$1")
  if (($1 < stage)); then
    _check_step "$1" "${@:3}" || die "step $1 ($2) cannot be skipped; run the recipe with --stage $1, or with no --stage"
    return 1
  elif (($1 > stop_stage)); then
    # Earlier results still stand if the steps that made them could be skipped.
    if $_results_current && [[ -e $work/$OUT_OF_DATE && (-e $work/.recipe/$1.json || -e $work/results.json) ]]; then
      _check_step "$1" "${@:3}" 2> /dev/null || _results_current=false
    fi
    return 1
  fi
  _step=$1 _step_options=("${@:3}") _follows_record=true
  rm -f -- "$work"/.recipe/{registered,read,written}
  : > "$work/.recipe/$1.unfinished" || exit 1
  printf '%(%T)T %s: step %s: %s\n' -1 "$recipe_name" "$1" "$2" >&2
}

# will_run FIRST LAST: true if any of these steps is within --stage and --stop-stage.
will_run() { (($2 >= stage && $1 <= stop_stage)); }

# _note_paths ARGS...: of a job.
_note_paths() {
  local word
  [[ $_step ]] || return 0
  for word; do
    [[ $word != "$work"/* && $word != *="$work"/* ]] || printf '%s\n' "${word#*"$work"/}" >> "$work/.recipe/read"
  done
  [[ ${!#} != "$work"/* ]] || printf '%s\n' "${word#"$work"/}" >> "$work/.recipe/written"
}

_end_step() {
  [[ $_step ]] || return 0
  local path output outputs=() arguments=("${_step_options[@]}") record=$work/.recipe/$_step.json
  [[ ! -f $work/.recipe/written ]] || mapfile -t outputs < "$work/.recipe/written"
  while IFS= read -r path; do
    for output in "${outputs[@]}"; do
      [[ $path/ != "$output"/* ]] || continue 2
    done
    arguments+=("--used=$path")
  done < <(sort -u -- "$work/.recipe/read" 2> /dev/null)
  _keep_systems "$_step" || exit 1
  if ((${#arguments[@]})); then _track record "$_step" "${arguments[@]}"; else _remember "$record" none; fi || exit 1
  rm -f -- "$work"/.recipe/{registered,read,written,"$_step.unfinished"}
  _step=''
}

_check_step() {
  local number=$1 record=$work/.recipe/$1.json arguments=() replaceable=false
  shift
  while (($#)); do
    [[ $1 == --option && " ${_typed[*]} " != *" ${2%%=*} "* ]] || arguments+=("$1" "$2")
    [[ $1 != --replaceable ]] || replaceable=true
    shift 2
  done
  if ! $replaceable; then
    if [[ -e $work/.recipe/$number.unfinished ]]; then
      echo "$recipe_name: step $number did not end when it last ran" >&2 && return 1
    elif [[ ! -f $record ]]; then
      # The first steps may have been done by hand.
      ! $_follows_record || { echo "$recipe_name: step $number has not run in $work" >&2 && return 1; }
      return 0
    fi
    _follows_record=true
  fi
  [[ -f $record && $(< "$record") == none ]] || _track check "$number" "${arguments[@]}"
}

# The paths in an scp start from where the user is.
_track() (cd -- "$caller" && exec speaker-age track-step "${@:3}" "$1" -- "$2" "$work")
