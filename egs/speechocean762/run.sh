#!/usr/bin/env bash
# Lei and Hansen's seven systems and i-vectors on speechocean762, with children and adults as the age classes.
#
# Usage: run.sh [--corpus DIR] [options]
#
#   --corpus DIR          the corpus (default: downloaded into WORK/corpus from OpenSLR, or from $OPENSLR_URL)
#   --model FILE|HUB_ID   add the row neural, from this speaker model
#   --front-end NAME      what the model takes, if it doesn't say; see extract-embeddings
#
# Steps: 0 download, 1 data, 2 features, 3 UBM, 4 channel compensation, 5 eigenvoices, residuals and i-vectors,
# 6 scores, 7 age factors and the neural model, 8 report.
set -euo pipefail
# shellcheck source=egs/speechocean762/path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=egs/steps/recipe.sh
. "$steps/recipe.sh"
# shellcheck source=egs/steps/lei_hansen.sh
. "$steps/lei_hansen.sh"
# shellcheck source=egs/steps/embeddings.sh
. "$steps/embeddings.sh"

presets=("$conf/speechocean762.toml")
corpus='' model='' front_end=''
path_options=(corpus)
options=(model front_end)
parse_options "$@"
if [[ $model ]] && will_run 7 7; then check_model; fi

# 125 training speakers are too few to divide by gender.
groups=(mixed)

# measure_age_factors GROUP
measure_age_factors() {
  local group=$1 data=$work/data/$1 out=$work/$1
  run_job "$group-enroll-age-reference" enroll --voices "$out/voices/age-eigenvoice.h5" \
    "$out/ubm.h5" "$out/stats-cc" "$data/residual/spk2utt" "$out/models/age-reference.h5"
  write_file "$work/age-auc.json" speaker-age local/age_auc.py \
    "$out/models/age-reference.h5" "$out/models/age-eigenvoice.h5" "$data/all"
}

# embed_group GROUP: the other rows' enrolments and tests, and for the centre, the smallest pool.
# Each is one short sentence, which goes in whole: on the training speakers, the detector's cuts cost accuracy.
embed_group() {
  local data=$work/data/$1 out=$work/$1
  write_file "$out/neural-utts" env LC_ALL=C sort -u "$data/residual/utt2spk" "$data/eval/utt2spk"
  run_job "$1-neural-data" subset-data --utts "$out/neural-utts" "$data/all" "$out/neural-data"
  embed "$1-neural-vectors" --no-vad "$out/neural-data" "$out/neural-vectors"
}

if [[ -z $corpus ]]; then
  corpus=$work/corpus mirror=${OPENSLR_URL:-https://www.openslr.org/resources}
  if step 0 "Download"; then run_here download-corpus "${mirror%/}/101/speechocean762.tar.gz" "$corpus"; fi
fi
if step 1 "Data" --reads "corpus=$corpus"; then
  run_here local/prepare_speechocean762.py "$corpus" "$work/data"
fi
run_lei_hansen 1-17 18-
if step 7 "Age factors, and any neural model" --option "model=$model" --reads "model_file=$(model_file)"; then
  for_groups measure_age_factors
  if [[ $model ]]; then
    for_groups embed_group
    vector_system neural neural-vectors residual --method cosine
  fi
fi
if step 8 "Report"; then
  about=()
  ! is_system neural || about=(--settings "$work/mixed/neural-vectors" --compare "neural,map-cc")
  report_lei_hansen --title "Age eigenvoices on speechocean762" "${about[@]}" \
    --note "Each speaker was recorded on one date, so these trials hold neither ageing nor a change of channel."
fi
