# shellcheck shell=bash disable=SC2034,SC2154
# The protocol of Kelly et al. and the systems that go past it, from a manifest: steps 1 to 7 of a longitudinal recipe.
# Source it after recipe.sh, which sets work and the other common variables, and before parse_options.

# shellcheck source=egs/steps/embeddings.sh
. "$steps/embeddings.sh"
# shellcheck source=egs/steps/manifest.sh
. "$steps/manifest.sh"

presets=("$conf/kelly2013.toml")
enrol_seconds='' test_seconds='' max_segments='' channel='' skip_bad=false model='' front_end=''
options+=(enrol_seconds test_seconds max_segments channel skip_bad model front_end)
COMMON_HELP="
Steps of the longitudinal recipes: 1 data and features, 2 enrolments, tests and trials, 3 the paper's models,
4 the paper's systems, 5 supervectors and embeddings, 6 the headline systems and system.h5, 7 report.

Options of the longitudinal recipes:
  --enrol-seconds N   speech that enrols a speaker; at most half of the recording
  --test-seconds N    speech in a piece of a test
  --max-segments N    the most pieces of a test
  --channel N|A|B|mix the channel of recordings whose row chooses none
  --skip-bad          go on without recordings that cannot be used, and name them
  --model FILE|HUB_ID add the rows neural and neural-best, and neural/system.h5, from this speaker model
  --front-end NAME    what the model takes, if it doesn't say; see extract-embeddings
$COMMON_HELP"

# The protocol and the cuts must agree on these. The command line wins, and then --config.
resolve_lengths() {
  enrol_seconds=${enrol_seconds:-$(setting 60 make-protocol.enrol-seconds)}
  test_seconds=${test_seconds:-$(setting 30 make-protocol.test-seconds,cut-feats.seconds)}
  max_segments=${max_segments:-$(setting 3 make-protocol.max-segments,cut-feats.max-pieces)}
}

# run_longitudinal MANIFEST TITLE
run_longitudinal() {
  local manifest=$1 title=$2 protocol=$work/protocol paper=$work/paper best=$work/best neural=$work/neural
  local headline=$protocol/headline.trials audio=(${channel:+--channel "$channel"})
  resolve_lengths
  if [[ $model ]] && will_run 5 6; then check_model; fi # now, and not after hours of other work

  if manifest_step 1 "Data and features" "$manifest" --option "channel=$channel"; then
    local best_front_end=(--config "$conf/best-front-end.toml") reading=("${audio[@]}") ceps
    # A --config that only repeats the paper's number, as a copy of its preset does, asks for no change.
    ceps=$(setting '' extract-feats.num-ceps)
    [[ $ceps == "$(_configs=() && setting '' extract-feats.num-ceps)" ]] || best_front_end+=(--num-ceps "$ceps")
    ! $skip_bad || reading+=(--skip-bad)
    read_manifest --distinct "$manifest"
    side_by_side run_shards paper-feats extract-feats "${reading[@]}" "$work/data" "$paper/feats" \
      --and run_shards best-feats extract-feats "${best_front_end[@]}" "${reading[@]}" "$work/data" "$best/feats"
  fi

  if step 2 "Enrolments, tests and trials" --option "enrol_seconds=$enrol_seconds" \
    --option "test_seconds=$test_seconds" --option "max_segments=$max_segments"; then
    run_job protocol make-protocol --feats "$paper/feats" --enrol-seconds "$enrol_seconds" \
      --test-seconds "$test_seconds" --max-segments "$max_segments" "$work/data" "$protocol"
    side_by_side cut_features "$paper" "$protocol" --seconds "$test_seconds" --max-pieces "$max_segments" \
      --and cut_features "$best" "$protocol" --seconds "$test_seconds" --max-pieces "$max_segments"
  fi

  if step 3 "The paper's models, for each gender"; then
    for_genders train_gmm_models "$paper" "$protocol"
  fi

  if step 4 "The paper's systems: scores, Z-norm, thresholds and the stacked classifier"; then
    local on=("$paper" "$protocol")
    side_by_side gmm_system gmm-ubm "${on[@]}" none \
      --and gmm_system ea-paper "${on[@]}" ageing --background fixed \
      --and gmm_system ea "${on[@]}" ageing --background adapted \
      --and with_controls "$protocol" gmm_system ea-same-age "${on[@]}" same-age --background adapted
    side_by_side stacked_system sc-ageing "${on[@]}" gmm-ubm none --features score,lapse \
      --and stacked_system sc-ageing-wnorm "${on[@]}" gmm-ubm wnorm --features score,lapse \
      --and stacked_system sc-ea-wnorm "${on[@]}" ea wnorm --features score \
      --and stacked_system metadata-only "${on[@]}" gmm-ubm wnorm --features lapse,age,duration --impostor-lapses genuine \
      --and calibrated_system gmm-ubm-cal "$paper/gmm-ubm-z.h5" "$headline" --terms none
  fi

  if step 5 "Supervectors and embeddings" --option "model=$model" --reads "model_file=$(model_file)"; then
    [[ -z $model ]] || embed_cuts "$neural" "$work/data" "$protocol" "${audio[@]}"
    run_job best-ubm train-ubm --utts "$protocol/background" "$best/feats" "$best/ubm.h5"
    side_by_side run_shards best-whole-vectors extract-supervectors "$best/ubm.h5" "$best/feats" "$best/whole-vectors" \
      --and run_shards best-enrol-vectors extract-supervectors "$best/ubm.h5" "$best/enrol.h5" "$best/enrol-vectors" \
      --and run_shards best-test-vectors extract-supervectors "$best/ubm.h5" "$best/tests.h5" "$best/test-vectors"
  fi

  if step 6 "The headline systems, nested, and system.h5" --option "model=$model"; then
    local on=("$best/whole-vectors" "$protocol" "$best/enrol-vectors" "$best/test-vectors" "$headline" --leave-one-out)
    side_by_side embedding_system best-blind best blind "${on[@]}" \
      --and embedding_system best best calibrated "${on[@]}" \
      --and with_controls "$protocol" embedding_system best-same-age best calibrated "${on[@]}" --same-age
    pack_for_casework best "${on[@]:2:3}" "$work/system.h5" "$best"/{ubm,enrol,tests}.h5
    if [[ $model ]]; then
      on=("$neural/whole-vectors" "$protocol" "$neural/enrol-vectors" "$neural/test-vectors" "$headline" --leave-one-out)
      side_by_side embedding_system neural embeddings blind "${on[@]}" --method cosine \
        --and embedding_system neural-best best calibrated "${on[@]}"
      pack_for_casework neural-best "${on[@]:2:3}" "$neural/system.h5" "$(model_name)" "${on[@]:2:2}"
    fi
  fi

  if step 7 "Report"; then
    local genders archive settings=()
    mapfile -t genders < <(list_genders "$protocol")
    for archive in "$paper"/{feats,tests.h5} "$paper/${genders[0]-}"/{ubm.h5,models.h5,ageing.h5,ea} \
      "$best"/{feats,ubm.h5} "$work/backends/best.h5"; do
      settings+=(--settings "$archive")
    done
    ! is_system neural || settings+=(--settings "$neural/test-vectors" --settings "$work/backends/neural-best.h5")
    ! is_system best-same-age || settings+=(--settings "$work/backends/best-same-age.h5")
    side_by_side run_job pool-ageing subset-data --role ageing "$work/data" "$work/pools/ageing" \
      --and run_job pool-background subset-data --role background "$work/data" "$work/pools/background"
    decide_extra_systems "$protocol/trials" "$protocol"
    report_systems "$protocol/trials" --preset "$conf/rows-longitudinal.toml" --title "$title" --data "$protocol" \
      "${settings[@]}" --detail gmm-ubm \
      --compare best,gmm-ubm-cal --compare best-blind,gmm-ubm-cal --compare ea,gmm-ubm --compare ea-paper,gmm-ubm \
      --compare ea,ea-same-age --compare best,best-same-age --compare neural,best-blind --compare neural-best,neural \
      --plot neural-best --plot best --plot gmm-ubm --plot ea-paper --plot ea \
      --age-pool "ageing speakers=$work/pools/ageing" --age-pool "background=$work/pools/background"
  fi
}

# Below, DIR holds one front end's features and what is made of them, and PROTOCOL comes from make-protocol.

# list_genders PROTOCOL
list_genders() {
  local gender
  for gender in male female; do
    [[ ! -f $1/$gender.trials ]] || echo "$gender"
  done
}

# for_genders FUNCTION DIR PROTOCOL [ARG]...: FUNCTION GENDER DIR PROTOCOL ARG..., side by side.
for_genders() {
  local gender calls=()
  for gender in $(list_genders "$3"); do calls+=(--and "$1" "$gender" "${@:2}"); done
  ((${#calls[@]})) || die "$3 holds no trials; run steps 1 and 2 first"
  side_by_side "${calls[@]:1}"
}

# with_controls PROTOCOL COMMAND...: only if the manifest marks extra recordings of one age.
with_controls() { [[ ! -f $1/utt2control ]] || "${@:2}"; }

# cut_features DIR PROTOCOL [OPTION OF cut-feats, for the tests]...
cut_features() {
  local dir=$1 protocol=$2
  without_config run_job "${dir##*/}-cut-enrol" cut-feats --spans "$protocol/enrol.spans" "$dir/feats" "$dir/enrol.h5"
  run_job "${dir##*/}-cut-tests" cut-feats --spans "$protocol/test.spans" "${@:3}" "$dir/feats" "$dir/tests.h5"
}

# train_gmm_models GENDER DIR PROTOCOL: the UBM, the speakers' models, Wnorm and the subspaces.
train_gmm_models() {
  local gender=$1 dir=$2 protocol=$3 own=$2/$1 lists=$3/$1
  local subspace=(--preset "$conf/eigenageing.toml" --leave-one-out --gender "${gender:0:1}" "$own/ubm.h5" "$own/stats" "$protocol")
  run_job "$gender-ubm" train-ubm --utts "$lists.background" "$dir/feats" "$own/ubm.h5"
  run_job "$gender-enrol-stats" acc-stats --utts "$lists.enrol" "$own/ubm.h5" "$dir/enrol.h5" "$own/enrol-stats.h5"
  run_job "$gender-enroll" enroll "$own/ubm.h5" "$own/enrol-stats.h5" "$lists.model2utt" "$own/models.h5"
  run_shards "$gender-stats" acc-stats --utts "$lists.ageing" "$own/ubm.h5" "$dir/feats" "$own/stats"
  run_job "$gender-wnorm" compute-wnorm --utts "$lists.tests" "$own/ubm.h5" "$dir/tests.h5" "$own/wnorm.h5"
  run_job "$gender-subspace" train-ageing-subspace "${subspace[@]}" "$own/ageing.h5"
  with_controls "$protocol" run_job "$gender-subspace-same-age" train-ageing-subspace --same-age "${subspace[@]}" "$own/same-age.h5"
}

# gmm_system NAME DIR PROTOCOL ageing|same-age|none [OPTION OF adapt-score]...: scores with that subspace, Z-norm, thresholds.
gmm_system() {
  local name=$1 dir=$2 protocol=$3 gender parts=()
  for_genders score_gender "$dir" "$protocol" "$name" "${@:4}"
  for gender in $(list_genders "$protocol"); do parts+=("$dir/$gender/$name"); done
  run_job "merge-$name" merge-scores --replace "${parts[@]}" "$dir/$name-raw.h5"
  run_job "znorm-$name" znorm --cohort "$protocol/cohort" "$dir/$name-raw.h5" "$dir/$name-raw.h5" "$dir/$name-z.h5"
  run_job "$name" set-thresholds "$dir/$name-z.h5" "$protocol/trials" "$protocol" "$work/scores/$name.h5"
  register_system "$name" "$work/scores/$name.h5"
}

# score_gender GENDER DIR PROTOCOL NAME SUBSPACE [OPTION OF adapt-score]...
score_gender() {
  local gender=$1 dir=$2 protocol=$3 name=$4 own=$2/$1 subspace=() trials=headline.trials
  # A subspace leaves out only the model's speaker, so it cannot take the other ageing speakers as impostors.
  [[ $5 == none ]] || subspace=(--subspace "$own/$5.h5") trials=trials
  run_shards "$gender-score-$name" adapt-score "${subspace[@]}" "${@:6}" \
    "$own/ubm.h5" "$own/models.h5" "$dir/tests.h5" "$protocol/$gender.$trials" "$own/$name"
}

# stacked_system NAME DIR PROTOCOL GMM_SYSTEM wnorm|none [OPTION OF stack-classify]...
stacked_system() {
  local name=$1 dir=$2 protocol=$3 scores=$2/$4-z.h5 gender quality=()
  for gender in $(list_genders "$protocol"); do
    [[ $5 == none ]] || quality+=(--quality "$dir/$gender/$5.h5")
  done
  run_job "$name" stack-classify --preset "$conf/stacked.toml" "${quality[@]}" "${@:6}" \
    "$scores" "$protocol/trials" "$protocol" "$work/scores/$name.h5"
  register_system "$name" "$work/scores/$name.h5"
}

# embed_cuts DIR DATA PROTOCOL [OPTION OF extract-embeddings]...: the audio behind the other rows' frames.
embed_cuts() {
  local dir=$1 data=$2 protocol=$3 part
  side_by_side run_job neural-whole subset-data --utts "$protocol/utt2spk" "$data" "$dir/whole" \
    --and run_job neural-enrol subset-data --times "$protocol/enrol.times" "$data" "$dir/enrol" \
    --and run_job neural-test subset-data --times "$protocol/test.times" "$data" "$dir/test"
  for part in enrol test whole; do
    embed "neural-$part-vectors" "${@:4}" "$dir/$part" "$dir/$part-vectors"
  done
}
