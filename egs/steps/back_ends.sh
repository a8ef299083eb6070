# shellcheck shell=bash disable=SC2154  # recipe.sh sets work; the recipe sets the options of a trial list
# The comparison of back ends that egs/embeddings and egs/voxceleb share. Source it after recipe.sh.

# shellcheck source=egs/steps/embeddings.sh
. "$steps/embeddings.sh"
# shellcheck source=egs/steps/tracking.sh
. "$steps/tracking.sh"

LEAST_SAME_AGE_SPEAKERS=3 # a trial holds out two

# import_embeddings [OPTION]... FILE ARCHIVE: the paths in an scp start from where the user is.
import_embeddings() {
  cd -- "$caller" || return
  run_here import-embeddings "$@"
  cd -- "$recipe_folder" || return
}

# label_trial_list TRIALS [OPTION OF prepare_trials.py]...: writes WORK/test, by --utt2age, --utt2spk and --spk2gender.
label_trial_list() {
  run_job labels local/prepare_trials.py ${utt2spk:+--utt2spk "$utt2spk"} ${spk2gender:+--spk2gender "$spk2gender"} \
    "${@:2}" "$1" "$utt2age" "$work/test"
}

# with_same_age DATA COMMAND...: only if enough speakers have two recordings of one age.
with_same_age() {
  local speakers
  speakers=$(speaker-age local/count_same_age.py "$1")
  ((speakers < LEAST_SAME_AGE_SPEAKERS)) || "${@:2}"
}

# compare_back_ends TRAIN_VECTORS TRAIN VECTORS TEST CONTROL_FEATURES [OPTION OF train-backend]...
compare_back_ends() {
  local train=$2 test=$4 on=("$1" "$2" "$3" "$3" "$4/trials" "${@:6}") calibrated=calibrated
  [[ $train != "$test" && ! -f $train/tested ]] || on+=(--leave-one-out)
  [[ ! -f $test/undated ]] || calibrated=blind
  side_by_side embedding_system cosine embeddings threshold "${on[@]}" --method cosine \
    --and embedding_system lda embeddings threshold "${on[@]}" --method lda \
    --and with_same_age "$train" embedding_system ea-same-age embeddings threshold "${on[@]}" --same-age \
    --and embedding_system ea embeddings threshold "${on[@]}" \
    --and embedding_system best best "$calibrated" "${on[@]}"
  [[ -f $test/undated ]] || metadata_system metadata-only "$work/scores/cosine.h5" "$test" "$5"
  tracked_system tracked cosine "$3" "$test/trials"
}

# report_back_ends TEST [OPTION OF report]...
report_back_ends() {
  local about=()
  plot_back_ends cosine lda ea-same-age ea best
  is_system ea-same-age ||
    about+=(--note "No ea-same-age: fewer than $LEAST_SAME_AGE_SPEAKERS speakers have two recordings of one age.")
  decide_extra_systems "$1/trials" "$1"
  report_systems "$1/trials" --data "$1" --baseline cosine --compare ea,lda --compare ea,ea-same-age "${about[@]}" "${@:2}"
}
