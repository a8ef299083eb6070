#!/usr/bin/env bash
# Real ageing in VoxCeleb: drift, an operating point and calibration, from your scores, embeddings or audio.
#
# Usage: run.sh --scores FILE --utt2age FILE [--trials FILE] [options]
#        run.sh --embeddings FILE --utt2age FILE --trials FILE [options]
#        run.sh --audio DIR --utt2age FILE --trials FILE [--model FILE|HUB_ID] [options]
#
#   --utt2age FILE            ages, by utterance or by speaker-video
#   --trials FILE             a labelled list, such as Vox1-O, Vox1-H or Vox-CA (default: the labels in --scores)
#   --spk2gender FILE         genders, for results by gender
#   --utt2spk FILE            speakers (default: the start of speaker-video-N or speaker/video/N.wav)
#   --far F                   the false acceptance rate that sets the threshold (default: 0.001)
#
#   --scores FILE             any verifier's scores, as text, CSV or gzip
#   --negate                  they are distances
#
#   --embeddings FILE         a Kaldi ark or scp, or an .npz
#   --train-embeddings FILE   what trains the back ends (default: --embeddings)
#   --train-utt2age FILE      their ages (default: --utt2age)
#
#   --audio DIR               holds speaker/video/00001.wav or .m4a
#   --model FILE|HUB_ID       the speaker model, as for extract-embeddings (default: campplus, from the Hugging Face hub)
#   --front-end NAME          what the model takes, if it doesn't say
#
# Steps: 1 scores or embeddings, and labels, 2 systems, 3 report.
set -euo pipefail
# shellcheck source=egs/voxceleb/path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=egs/steps/recipe.sh
. "$steps/recipe.sh"
# shellcheck source=egs/steps/back_ends.sh
. "$steps/back_ends.sh"

presets=("$conf/embeddings.toml" "$conf/study.toml" "$conf/rows-embeddings.toml")
scores='' embeddings='' audio='' trials='' utt2age='' utt2spk='' spk2gender='' train_embeddings='' train_utt2age=''
far='' negate=false model='' front_end=''
path_options=(scores embeddings audio trials utt2age utt2spk spk2gender train_embeddings train_utt2age)
options=(far negate model front_end)
parse_options "$@"

[[ ${scores:+1}${embeddings:+1}${audio:+1} == 1 ]] || usage_error "give one of --scores, --embeddings and --audio"
[[ $utt2age ]] || usage_error "--utt2age is needed"
[[ $scores || $trials ]] || usage_error "--trials is needed"
[[ $embeddings || -z $train_embeddings$train_utt2age ]] || usage_error "--train-embeddings and --train-utt2age go with --embeddings"
[[ $audio || -z $model$front_end ]] || usage_error "--model and --front-end go with --audio"
[[ $scores ]] || ! $negate || usage_error "--negate goes with --scores"
far=${far:-$(setting 0.001 report.far)}
[[ $far =~ ^0?\.0*[1-9][0-9]*$|^[1-9](\.[0-9]+)?e-0*[1-9]$ ]] || usage_error "--far is a fraction, such as 0.001, not '$far'"
[[ -z $audio ]] || model=${model:-$(setting campplus extract-embeddings.model)}

test=$work/test train=$work/train vectors=$work/embeddings.h5
[[ -z $audio ]] || vectors=$work/embeddings
train_vectors=$vectors
[[ ${train_embeddings:-$embeddings} == "$embeddings" ]] || train_vectors=$work/train-embeddings.h5
labels=(--dated-only --far "$far" --origin "VoxCeleb, whose ages are estimated")
reads=(--option "model=$model" --reads "model_file=$(model_file)")
for name in "${path_options[@]}"; do
  [[ $name == work ]] || reads+=(--reads "${name/audio/clips}=${!name}")
done

if step 1 "Scores or embeddings, and labels" "${reads[@]}"; then
  if [[ $scores ]]; then
    side_by_side label_trial_list "${trials:-$scores}" "${labels[@]}" \
      --and run_job import merge-scores --replace "$scores" "$work/given.h5"
  else
    if [[ $audio ]]; then
      run_job plan local/prepare_trials.py ${utt2spk:+--utt2spk "$utt2spk"} "${labels[@]}" "$trials" "$utt2age" "$work/plan"
      run_job clips local/list_audio.py "$work/plan/trials" "$audio" "$work/clips.csv"
      run_job data prepare-data "$work/clips.csv" "$work/data"
      run_here validate-data "$work/data"
      check_model
      embed embeddings "$work/data" "$vectors"
    else
      import_embeddings "$embeddings" "$vectors"
      [[ $train_vectors == "$vectors" ]] || import_embeddings "$train_embeddings" "$train_vectors"
    fi
    label_trial_list "$trials" "${labels[@]}" --embeddings "$vectors" \
      --train "$train_vectors" "${train_utt2age:-$utt2age}" "$train"
  fi
fi

if step 2 "Systems" --option "negate=$negate"; then
  if [[ $scores ]]; then
    direction=()
    ! $negate || direction=(--negate)
    given=$work/scores/given.h5
    run_job given set-thresholds "${direction[@]}" --far "$far" "$work/given.h5" "$test/trials" "$test" "$given"
    register_system given "$given"
    side_by_side calibrated_system calibrated-blind "$given" "$test/trials" --terms none \
      --and calibrated_system calibrated "$given" "$test/trials" --preset "$conf/best.toml" \
      --and metadata_system metadata-only "$given" "$test" lapse
  else
    compare_back_ends "$train_vectors" "$train" "$vectors" "$test" lapse
  fi
fi

if step 3 "Report"; then
  about=(--title "Real ageing in VoxCeleb" --far "$far")
  [[ ! -f $test/notes ]] || while read -r _ note; do about+=(--note "$note"); done < "$test/notes"
  if [[ $scores ]]; then
    decide_extra_systems "$test/trials" "$test"
    report_systems "$test/trials" --data "$test" --detail given --compare calibrated,calibrated-blind \
      --plot given --plot calibrated "${about[@]}"
  else
    report_back_ends "$test" --detail cosine "${about[@]}"
  fi
fi
