# shellcheck shell=bash disable=SC2034,SC2154  # the launchers set usage, and read what parse_launch sets
# What run-local and run-slurm share: Kaldi's calling convention, one job with its log, and the report of failures.

# shellcheck source=bin/lib/processes.sh
. "$(dirname "${BASH_SOURCE[0]}")/processes.sh"

RANGE='^([A-Za-z_][A-Za-z0-9_]*)=([0-9]+)(:([0-9]+))?$'
# The schedulers' options that take no value. All others are assumed to take one, as in Kaldi's launchers.
BARE_FLAG='^(-[OVksv]|--(contiguous|exclusive|nice|no-kill|(no-)?requeue|over(commit|subscribe)|spread-job|use-min-nodes|verbose))$'

bad_usage() {
  printf '%s: %s\nUsage: %s [options] [JOB=1:N] LOG command...\n' "${0##*/}" "$1" "${0##*/}" >&2
  exit 2
}

# Sets threads, mem, max_jobs, gpus, native (all other options), marker (such as JOB), first, last, log and words.
parse_launch() {
  threads=1 mem='' max_jobs='' gpus=0 native=() marker='' first=1 last=1
  while [[ ${1-} == -* || (-z $marker && ${1-} =~ $RANGE) ]]; do
    case $1 in
      -h | --help) echo "$usage" && exit ;;
      --num-threads=* | --max-jobs-run=* | --mem=* | --gpu=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
      --num-threads | --max-jobs-run)
        is_count "${2-}" || bad_usage "$1 needs a whole number above 0"
        if [[ $1 == --num-threads ]]; then threads=$2; else max_jobs=$((max_jobs && max_jobs < $2 ? max_jobs : $2)); fi
        shift 2
        ;;
      --gpu)
        [[ ${2-} == 0 ]] || is_count "${2-}" || bad_usage "--gpu needs a whole number"
        gpus=$2 && shift 2
        ;;
      -Q | --quiet) shift ;; # dropped: the launchers are quiet already, and sbatch must print its job's id
      --mem)
        (($# > 1)) || bad_usage "--mem needs a size, such as 4G"
        mem=$2 && shift 2
        ;;
      -*)
        native+=("$1") && shift
        if [[ ${native[-1]} =~ ^(-.|--[^=]+)$ && ! ${native[-1]} =~ $BARE_FLAG && ${1--} != -* ]]; then
          native+=("$1") && shift
        fi
        ;;
      *)
        marker=${BASH_REMATCH[1]} first=$((10#${BASH_REMATCH[2]})) last=$((10#${BASH_REMATCH[4]:-$first}))
        ((1 <= first && first <= last)) || bad_usage "$1 is not a range from 1 upwards"
        shift
        ;;
    esac
  done
  (($# > 1)) || bad_usage "a log file and a command are needed"
  log=$1 words=("${@:2}")
  [[ ! $log =~ ^[A-Za-z_]+=[^/]*: ]] || bad_usage "$log is not a range such as JOB=1:4"
  ((first == last)) || [[ $log == *"$marker"* ]] || bad_usage "the jobs would share one log: put $marker in $log"
}

# with_job TEXT K: the text with K in place of the marker.
with_job() { printf '%s' "${1//"$marker"/$2}"; }

# Empty the logs, so that an earlier run's last line cannot pass for this run's success.
clear_logs() {
  local job file
  for ((job = first; job <= last; job++)); do
    file=$(with_job "$log" "$job")
    mkdir -p -- "$(dirname -- "$file")" && : > "$file" || exit 1
  done
}

# Run job K. Bash reads the rejoined words, so an escaped pipe works; a word with white space stays one word.
run_one() {
  local word line='' status=0 start=$SECONDS
  for word in "${words[@]}"; do
    word=${word//"$marker"/$1}
    [[ $word && $word != *[[:space:]]* ]] || word=${word@Q}
    line+="$word "
  done
  {
    printf '# %s\n# Started at %(%F %T)T on %s\n#\n' "$line" -1 "$HOSTNAME"
    OMP_NUM_THREADS=$threads OPENBLAS_NUM_THREADS=$threads MKL_NUM_THREADS=$threads \
      bash -o pipefail -c "$line" < /dev/null || status=$?
    printf '# Accounting: time=%d threads=%d\n# Ended (code %d) at %(%F %T)T\n' $((SECONDS - start)) "$threads" $status -1
  } >> "$(with_job "$log" "$1")" 2>&1
  return $status
}

# A job that was killed outright leaves no last line, and so counts as failed.
succeeded() { [[ $(tail -n 1 -- "$(with_job "$log" "$1")" 2> /dev/null) == '# Ended (code 0)'* ]]; }

# Name the jobs that failed and show the end of the first one's log. Returns 1 if there are any.
report_failures() {
  local job failed=() file
  for ((job = first; job <= last; job++)); do
    succeeded "$job" || failed+=("$job")
  done
  ((${#failed[@]})) || return 0
  file=$(with_job "$log" "${failed[0]}")
  {
    if ((first == last)); then
      echo "${0##*/}: the job failed. The end of $file:"
    else
      echo "${0##*/}: ${#failed[@]} of $((last - first + 1)) jobs failed: ${failed[*]}. The end of $file:"
    fi
    tail -n 25 -- "$file" | sed 's/^/  /'
    grep -q '^# Ended' -- "$file" || echo "The log has no last line: the job was killed, never started, or filled the disk."
  } >&2
  return 1
}
