# shellcheck shell=bash disable=SC2154  # recipe.sh sets work and conf
# A system whose templates follow the voice. Source it after recipe.sh and embeddings.sh.

# tracked_system NAME STATIC VECTORS TRIALS
#
# The embedding_system STATIC again, on the same TRIALS, after each person has used it at their sittings in between.
# Every threshold is set without a trial's two speakers. Where dates or ages don't allow it, it warns and adds no row.
tracked_system() {
  local name=$1 preset=(--preset "$conf/embeddings.toml") trials=$4 test=${4%/*} enrolments
  local attempts=$work/raw/$name.attempts raw=$work/raw/$name.h5 scores=$work/scores/$name.h5
  find_enrolments "$test"

  run_job "$name-attempts" list-attempts --allow-empty "$trials" "$test" "$attempts"
  [[ -s $attempts ]] || return 0
  run_job "$name-score" track-speakers "${preset[@]}" "${enrolments[@]}" --probes "$trials" \
    "$work/backends/$2.h5" "$3" "$attempts" "$test" "$raw"
  run_job "$name" set-thresholds "${preset[@]}" "$raw" "$trials" "$test" "$scores"
  register_system "$name" "$scores" "$trials"
}
