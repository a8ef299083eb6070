#!/usr/bin/env bash
# Run the recipe with five simulator seeds into WORK/0 to WORK/4, and report them together in WORK.
#
# Usage: seeds.sh WORK [options of run.sh]
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=egs/librispeech/path.sh
. "$here/path.sh"
[[ ${1--} != -* ]] || { echo "Usage: $0 WORK [options of run.sh]" >&2 && exit 2; }

work=$1 runs=() corpus=()
shift
# shellcheck source=egs/steps/work_folder.sh
. "$steps/work_folder.sh"
die() { echo "seeds: error: $1" >&2 && exit 1; }
claim_work_folder
reported=false
trap 'release_work_folder $reported' EXIT

for seed in 0 1 2 3 4; do
  "$here/run.sh" --seed "$seed" --work "$work/$seed" "${corpus[@]}" "$@" > /dev/null
  [[ ! -e $work/$seed/$OUT_OF_DATE ]] || die "the results in $work/$seed are out of date, so nothing is pooled"
  runs+=("$work/$seed")
  [[ ! -d $work/0/download ]] || corpus=(--corpus "$work/0/download")
done
speaker-age "$here/local/pool_seeds.py" "${runs[@]}" "$work/pooled"

arguments=()
while IFS=$'\t' read -r row trials; do
  name=${row%%=*}
  [[ -z $trials ]] || arguments+=(--trials "$name=$work/pooled/data/${trials##*/}")
  speaker-age merge-scores --replace --distinct "${runs[@]/%//scores/$name.h5}" "$work/pooled/$name.h5"
  arguments+=(--system "$name=$work/pooled/$name.h5")
done < <(cat -- "$work"/0/.recipe/*.systems)
[[ ! -f $work/pooled/neural.h5 ]] || arguments+=(--compare "neural,best-blind" --compare "neural-best,neural")
for pair in ea,gmm-ubm ea,ea-same-age best,gmm-ubm-cal best-blind,gmm-ubm-cal best-same-age,gmm-ubm-cal best,best-same-age; do
  arguments+=(--compare "$pair")
done
speaker-age report --config "$conf/rows-longitudinal.toml" --detail gmm-ubm \
  --title "LibriSpeech readers, five simulator seeds pooled" --data "$work/pooled/data" "${arguments[@]}" \
  --plot gmm-ubm --plot ea-paper --plot ea --plot best "$work/pooled/data/trials" "$work"
reported=true
