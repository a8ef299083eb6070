# shellcheck shell=bash disable=SC2034,SC2154
# The options for reading a user's manifest. Source it after recipe.sh and before parse_options.

column=() date_order='' adjust_for=''
options+=(column date_order adjust_for)
usage+="

Options for the manifest:
  --column NAME=TITLE   the column NAME has this title in the file; repeatable. NAME may hold a unit: 'start(ms)=t0'
  --column covariate:TITLE, --column ignore:TITLE
                        keep that column as a covariate, or leave it out; repeatable
  --date-order ORDER    how to read 01/02/2003 if no date tells; see prepare-data
  --adjust-for NAME,... the columns that describe the equipment; the word none turns the adjustment off
                        (default: columns with names such as medium, microphone or room). See docs/drift.md"
