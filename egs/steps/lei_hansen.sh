# shellcheck shell=bash disable=SC2154  # recipe.sh sets work, and the recipe groups
# The seven systems of Lei and Hansen (2009) and i-vectors with PLDA, as steps 2 to 6, and their report.
# Source it after recipe.sh.
#
# A group is a set of speakers with models of its own, such as one gender. The recipe names them in the array `groups`,
# and writes, in $work/data:
#   GROUP/all         every utterance below, with its audio
#   GROUP/ubm, GROUP/channel, GROUP/voices, GROUP/residual    the pools for the UBM, u, v and d
#   GROUP/ivectors    the pools for u and v together, which train the i-vector extractor and PLDA
#   GROUP/eval        enrolments and tests, with model2utt;  GROUP/trials
#   eval, trials      those of all groups together

# run_lei_hansen YOUNGER OLDER [OPTION OF extract-feats]...: the ages of the smaller pools for d, as train-residual's --ages.
run_lei_hansen() {
  local younger=$1 older=$2 group own_features=()
  for group in "${groups[@]}"; do own_features+=(--replaceable "$group/feats" --used "data/$group/all"); done

  if step 2 "Features" "${own_features[@]}"; then for_groups extract_features "${@:3}"; fi
  if step 3 "UBM"; then for_groups train_ubm; fi
  if step 4 "Channel compensation"; then for_groups compensate_channels; fi

  if step 5 "Eigenvoices, residuals and i-vectors"; then
    side_by_side for_groups train_eigenvoices eigenvoice --age-rank 0 \
      --and for_groups train_eigenvoices age-eigenvoice \
      --and for_groups extract_ivectors
    # Table 4 builds on the plain eigenvoices.
    side_by_side for_groups train_residual jfa-all eigenvoice \
      --and for_groups train_residual jfa-younger eigenvoice "--ages=$younger" \
      --and for_groups train_residual jfa-older eigenvoice "--ages=$older"
  fi

  if step 6 "Enrolment and scoring"; then
    side_by_side factor_system map stats feats none \
      --and factor_system map-cc stats-cc feats-cc none \
      --and factor_system eigenvoice stats-cc feats-cc eigenvoice \
      --and factor_system age-eigenvoice stats-cc feats-cc age-eigenvoice \
      --and factor_system jfa-all stats-cc feats-cc jfa-all \
      --and factor_system jfa-younger stats-cc feats-cc jfa-younger \
      --and factor_system jfa-older stats-cc feats-cc jfa-older \
      --and vector_system ivector-plda ivectors ivectors --preset "$conf/plda.toml"
  fi
}

# report_lei_hansen [OPTION OF report]...
report_lei_hansen() {
  local group archive of_groups=()
  for group in "${groups[@]}"; do
    of_groups+=(--age-pool "Pool for v ($group)=$work/data/$group/voices") # Figure 3
    of_groups+=(--age-pool "Pool for d ($group)=$work/data/$group/residual") # Figure 4
    for archive in feats ubm.h5 channels.h5 voices/age-eigenvoice.h5 scores/map extractor.h5 backends/ivector-plda.h5; do
      of_groups+=(--settings "$work/$group/$archive")
    done
  done
  report_systems "$work/data/trials" --preset "$conf/rows-lei-hansen.toml" --data "$work/data/eval" --baseline map \
    "${of_groups[@]}" "$@" --compare ivector-plda,map-cc \
    --compare age-eigenvoice,eigenvoice --compare jfa-younger,jfa-all --compare jfa-older,jfa-all \
    --plot map --plot map-cc --plot eigenvoice --plot age-eigenvoice --plot jfa-all --plot jfa-older \
    --plot ivector-plda --plot neural
}

# for_groups FUNCTION [ARG]...: FUNCTION GROUP ARG..., side by side.
for_groups() {
  local group calls=()
  for group in "${groups[@]}"; do calls+=(--and "$1" "$group" "${@:2}"); done
  side_by_side "${calls[@]:1}"
}

# extract_features GROUP [OPTION OF extract-feats]...
extract_features() { run_shards "$1-feats" extract-feats "${@:2}" "$work/data/$1/all" "$work/$1/feats"; }

# train_ubm GROUP
train_ubm() { run_job "$1-ubm" train-ubm --utts "$work/data/$1/ubm/utt2spk" "$work/$1/feats" "$work/$1/ubm.h5"; }

# compensate_channels GROUP
compensate_channels() {
  local group=$1 data=$work/data/$1 out=$work/$1
  write_file "$out/raw-utts" env LC_ALL=C sort -u "$data/ivectors/utt2spk" "$data/eval/utt2spk"
  run_shards "$group-stats" acc-stats --utts "$out/raw-utts" "$out/ubm.h5" "$out/feats" "$out/stats"
  run_job "$group-channels" train-eigenchannel "$out/ubm.h5" "$out/stats" "$data/channel" "$out/channels.h5"
  run_shards "$group-feats-cc" compensate-feats "$out/ubm.h5" "$out/channels.h5" "$out/feats" "$out/feats-cc"
  run_shards "$group-stats-cc" acc-stats "$out/ubm.h5" "$out/feats-cc" "$out/stats-cc"
}

# train_eigenvoices GROUP VOICES [OPTION OF train-age-eigenvoice]...
train_eigenvoices() {
  local data=$work/data/$1 out=$work/$1
  run_job "$1-voices-$2" train-age-eigenvoice "${@:3}" "$out/ubm.h5" "$out/stats-cc" "$data/voices" "$out/voices/$2.h5"
}

# train_residual GROUP VOICES EIGENVOICES [OPTION OF train-residual]...
train_residual() {
  local data=$work/data/$1 out=$work/$1
  run_job "$1-voices-$2" train-residual "${@:4}" \
    "$out/ubm.h5" "$out/voices/$3.h5" "$out/stats-cc" "$data/residual" "$out/voices/$2.h5"
}

# extract_ivectors GROUP: from the raw features, since PLDA does its own compensation.
extract_ivectors() {
  local data=$work/data/$1 out=$work/$1
  run_job "$1-extractor" train-ivector-extractor --utts "$data/ivectors/utt2spk" "$out/ubm.h5" "$out/stats" "$out/extractor.h5"
  run_shards "$1-ivectors" extract-ivectors --utts "$out/raw-utts" "$out/extractor.h5" "$out/feats" "$out/ivectors"
}

# factor_system NAME STATS FEATS VOICES|none [OPTION OF adapt-score]...: each is named within a group's folder.
factor_system() {
  for_groups score_group "$@"
  merge_groups "$1"
}

# vector_system NAME VECTORS POOL [OPTION OF train-backend]...: VECTORS, in a group's folder, holds POOL and eval.
vector_system() {
  for_groups score_vectors "$@"
  merge_groups "$1"
}

# merge_groups NAME
merge_groups() {
  local name=$1 group parts=()
  for group in "${groups[@]}"; do parts+=("$work/$group/scores/$name"); done
  run_job "merge-$name" merge-scores --replace "${parts[@]}" "$work/scores/$name.h5"
  register_system "$name" "$work/scores/$name.h5"
}

# score_vectors GROUP NAME VECTORS POOL [OPTION OF train-backend]...
score_vectors() {
  local group=$1 name=$2 data=$work/data/$1 vectors=$work/$1/$3 backend=$work/$1/backends/$2.h5
  run_job "$group-backend-$name" train-backend "${@:5}" "$vectors" "$data/$4" "$backend"
  run_shards "$group-score-$name" score-embeddings --enrolments "$data/eval/model2utt" \
    "$backend" "$vectors" "$vectors" "$data/trials" "$work/$group/scores/$name"
}

# score_group GROUP NAME STATS FEATS VOICES|none [OPTION OF adapt-score]...
score_group() {
  local group=$1 name=$2 data=$work/data/$1 out=$work/$1 stats=$work/$1/$3 feats=$work/$1/$4 voices=()
  [[ $5 == none ]] || voices=(--voices "$out/voices/$5.h5")
  run_job "$group-enroll-$name" enroll "${voices[@]}" "$out/ubm.h5" "$stats" "$data/eval/model2utt" "$out/models/$name.h5"
  run_shards "$group-score-$name" adapt-score "${@:6}" \
    "$out/ubm.h5" "$out/models/$name.h5" "$feats" "$data/trials" "$out/scores/$name"
}
