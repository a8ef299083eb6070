#!/usr/bin/env bash
usage="A system whose templates follow the voice.

Usage: tracked_system.sh --name NAME --backend FILE --vectors FILE --trials FILE [--enrolments MODEL2UTT]

It scores the trials after each person has used the system at their sessions in between. Every threshold is set without
a trial's two speakers. Where the dates or ages allow no tracking, it warns and adds no row."

set -euo pipefail
. ./path.sh
. "$steps/recipe.sh"

name='' backend='' vectors='' trials='' enrolments=''
options=(name) path_options=(backend vectors trials enrolments) required_options=(name backend vectors trials)
parse_script_options "$@"

data=${trials%/*} attempts=$work/raw/$name.attempts raw=$work/raw/$name.h5 scores=$work/scores/$name.h5

run_job "$name-attempts" list-attempts --allow-empty "$trials" "$data" "$attempts"
[[ ! -f $attempts || -s $attempts ]] || exit 0
run_job "$name-score" track-speakers ${enrolments:+--enrolments "$enrolments"} --probes "$trials" \
  "$backend" "$vectors" "$attempts" "$data" "$raw"
run_job "$name" set-thresholds "$raw" "$trials" "$data" "$scores"
register_system "$name" "$scores" "$trials"
