# shellcheck shell=bash disable=SC2034,SC2154
# A neural model, for a recipe with the options model and front_end. Source it after recipe.sh.
#
# model_file      prints the path of --model, if that names a file
# locate_model    checks the model, downloads it if need be, and sets model_path

model='' front_end='' model_path=''

model_file() {
  local file
  file=$(absolute_path "$model")
  [[ ! -f $file ]] || printf %s "$file"
}

# It runs here and not in a job, so that a download is announced, and made once. Jobs are given the file's path, since
# a node may have no network, and Kaldi's launchers don't pass on HF_HOME.
locate_model() {
  local file named
  file=$(model_file)
  front_end=${front_end:-$(setting '' extract-embeddings.front-end)}
  named=(--model "${file:-$model}" ${front_end:+--front-end "$front_end"})
  if $dry_run; then
    run_here check-model "${named[@]}"
    model_path=${file:-$model}
  else
    # Unlike $(...), read lets a signal stop the recipe during a download.
    IFS= read -r model_path < <(run_here check-model --print-path "${named[@]}") || exit 1
  fi
}
