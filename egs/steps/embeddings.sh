# shellcheck shell=bash disable=SC2154  # recipe.sh sets work and conf
# A system on embeddings of any kind: back end, scores, decision. Source it after recipe.sh.

# embedding_system NAME PRESET DECISION TRAIN_VECTORS TRAIN MODEL_VECTORS TEST_VECTORS TRIALS [OPTION OF train-backend]...
#
# PRESET names a file in conf/. TRAIN is a data directory. TRIALS lies in another, which holds model2utt unless the
# models are utterances. It writes WORK/backends/NAME.h5 and WORK/scores/NAME.h5. DECISION is one of:
#   none          the scores as they are
#   threshold     set on other speakers' trials
#   calibrated    a likelihood ratio from the score and the preset's terms, with the back end nested
#   blind         the same from the score alone
embedding_system() {
  local name=$1 preset=(--preset "$conf/$2.toml") decision=$3 train_vectors=$4 train=$5 models=$6 tests=$7
  local trials=$8 test=${8%/*} enrolments
  local backend=$work/backends/$name.h5 raw=$work/raw/$name.h5 scores=$work/scores/$name.h5
  find_enrolments "$test"
  local scoring=("${enrolments[@]}" "$backend" "$models" "$tests" "$trials")

  run_job "$name-backend" train-backend "${preset[@]}" "${@:9}" "$train_vectors" "$train" "$backend"
  case $decision in
    none) run_job "$name" score-embeddings "${preset[@]}" --data "$test" "${scoring[@]}" "$scores" ;;
    threshold)
      run_job "$name-score" score-embeddings "${preset[@]}" --data "$test" "${scoring[@]}" "$raw"
      run_job "$name" set-thresholds "${preset[@]}" "$raw" "$trials" "$test" "$scores"
      ;;
    calibrated) run_job "$name" cross-validate "${preset[@]}" "${scoring[@]}" "$test" "$scores" ;;
    blind) run_job "$name" cross-validate "${preset[@]}" --terms none "${scoring[@]}" "$test" "$scores" ;;
    *) die "$name: the decision is none, threshold, calibrated or blind, not '$decision'" ;;
  esac
  register_system "$name" "$scores" "$trials"
}

# find_enrolments DATA: sets the array enrolments to the option that names its model2utt, if it has one.
find_enrolments() {
  enrolments=()
  [[ ! -f $1/model2utt ]] || enrolments=(--enrolments "$1/model2utt")
}

# plot_back_ends NAME...: adds to the array about the report's plot and settings of each embedding_system that was run.
plot_back_ends() {
  local name
  for name; do
    ! is_system "$name" || about+=(--plot "$name" --settings "$work/backends/$name.h5")
  done
}

# calibrated_system NAME SCORES TRIALS [OPTION OF cross-calibrate]...: TRIALS lies in its data directory.
calibrated_system() {
  run_job "$1" cross-calibrate "${@:4}" "$2" "$3" "${3%/*}" "$work/scores/$1.h5"
  register_system "$1" "$work/scores/$1.h5" "$3"
}

# metadata_system NAME SCORES TEST FEATURES: the control, which decides without the voice. SCORES only name the trials.
metadata_system() {
  run_job "$1" stack-classify --features "$4" --impostor-lapses genuine "$2" "$3/trials" "$3" "$work/scores/$1.h5"
  register_system "$1" "$work/scores/$1.h5"
}

# The recipe's --model and --front-end name a neural model.

# model_file: the model's path if it is a file, which is found from where the user is.
model_file() {
  local file
  file=$(cd -- "$caller" && _absolute "$model")
  [[ ! -f $file ]] || printf %s "$file"
}

model_name() {
  local file
  file=$(model_file)
  printf %s "${file:-$model}"
}

# check_model: here and not in a job, so that a download is announced, and made once.
check_model() { run_here check-model --model "$(model_name)" ${front_end:+--front-end "$front_end"} > /dev/null; }

# embed LOG_NAME [OPTION OF extract-embeddings]... DATA EMBEDDINGS
embed() { run_shards "$1" extract-embeddings --model "$(model_name)" ${front_end:+--front-end "$front_end"} "${@:2}"; }

# pack_for_casework NAME MODEL_VECTORS TEST_VECTORS TRIALS SYSTEM UBM|MODEL ENROL TESTS
#
# Calibrates the back end of the embedding_system NAME on its held-out scores. The last three are as for pack-system.
pack_for_casework() {
  local name=$1 backend=$work/backends/$1.h5 own=$work/casework/$1 trials=$4 test=${4%/*} enrolments
  find_enrolments "$test"
  run_job "$name-system-scores" score-embeddings "${enrolments[@]}" "$backend" "$2" "$3" "$trials" "$own/scores.h5"
  run_job "$name-system-calibration" train-calibration --preset "$conf/best.toml" --data "$test" "$own/scores.h5" \
    "$trials" "$own/calibration.h5"
  run_job "$name-system" pack-system --data "$test" "$6" "$backend" "$own/calibration.h5" "$7" "$8" "$5"
}
