#!/usr/bin/env bash
# From any collection of recordings to its errors by lapse, its drift, and a system for casework.
#
# Usage: run.sh --manifest FILE [options]
#
#   --manifest FILE       a CSV or workbook with the columns path, speaker, and date or age; gender if you have it
#   --model FILE|HUB_ID   the speaker model, as for extract-embeddings (default: campplus, from the Hugging Face hub)
#   --front-end NAME      what the model takes, if it doesn't say
#   --channel N|A|B|mix   the channel of recordings whose row chooses none
#   --skip-bad            go on without recordings that cannot be used, and name them
#   --anonymise           replace people's names by codes in the report; the key is codes.csv
#
# Steps: 1 checks, 2 embeddings and trials, 3 scores, decisions and system.h5, 4 report.
set -euo pipefail
# shellcheck source=egs/study/path.sh
. "$(dirname "$0")/path.sh"
# shellcheck source=egs/steps/recipe.sh
. "$steps/recipe.sh"
# shellcheck source=egs/steps/embeddings.sh
. "$steps/embeddings.sh"
# shellcheck source=egs/steps/tracking.sh
. "$steps/tracking.sh"
# shellcheck source=egs/steps/manifest.sh
. "$steps/manifest.sh"

presets=("$conf/embeddings.toml" "$conf/study.toml" "$conf/rows-embeddings.toml")
manifest='' model='' front_end='' channel='' skip_bad=false anonymise=false
path_options=(manifest)
options+=(model front_end channel skip_bad anonymise)
parse_options "$@"
[[ $manifest ]] || usage_error "--manifest is needed"
model=${model:-$(setting campplus extract-embeddings.model)}
front_end=${front_end:-$(setting '' extract-embeddings.front-end)}

data=$work/data vectors=$work/embeddings study=$work/study audio=(${channel:+--channel "$channel"})

if manifest_step 1 "Checks of the manifest, the people, the audio and the model" "$manifest"; then
  read_manifest --distinct "$manifest"
  run_here make-study "$data" "$work/plan"
  [[ ! -f $work/plan/too-few ]] || cat -- "$work/plan/too-few" >&2
  $skip_bad || run_here validate-data "${audio[@]}" "$data"
  check_model
fi

if step 2 "Embeddings and trials" --option "model=$model" --reads "model_file=$(model_file)" --option "channel=$channel"; then
  ! $skip_bad || audio+=(--skip-bad)
  embed embeddings "${audio[@]}" "$data" "$vectors"
  run_job trials make-study --embeddings "$vectors" "$data" "$study"
fi

if step 3 "Scores, decisions and system.h5"; then
  on=("$vectors" "$study" "$vectors" "$vectors" "$study/trials")
  if [[ -f $study/too-few ]]; then
    [[ ! -e $work/system.h5 ]] || die "$work/system.h5 is of other data, and these people are too few for one; move it away"
    embedding_system cosine embeddings none "${on[@]}" --method cosine --no-centre
  else
    side_by_side embedding_system cosine embeddings threshold "${on[@]}" --leave-one-out --method cosine \
      --and embedding_system ea embeddings threshold "${on[@]}" --leave-one-out \
      --and embedding_system best best calibrated "${on[@]}" --leave-one-out
    side_by_side metadata_system metadata-only "$work/scores/cosine.h5" "$study" lapse,duration \
      --and tracked_system tracked cosine "$vectors" "$study/trials" \
      --and pack_for_casework best "${on[@]:2}" "$work/system.h5" "$(model_name)" "$vectors" "$vectors"
  fi
fi

if step 4 "Report"; then
  about=(--settings "$vectors")
  ! $anonymise || about+=(--anonymise)
  while IFS= read -r note; do about+=(--note "$note"); done < "$study/notes"
  plot_back_ends cosine ea best
  [[ -f $study/too-few ]] || decide_extra_systems "$study/trials" "$study"
  report_systems "$study/trials" --title "Speaker verification across the years" --data "$study" --detail cosine \
    --compare ea,cosine --compare best,cosine --compare tracked,cosine "${about[@]}"
fi
