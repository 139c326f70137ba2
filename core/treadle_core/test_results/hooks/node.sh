#!/bin/bash
# Stands before node on a check's PATH. It gives `node --test` a second reporter, and puts back the
# hook that a script drops when it sets NODE_OPTIONS.
results=$TREADLE_TEST_RESULTS
[[ $results && ! $PYTEST_CURRENT_TEST$NODE_TEST_CONTEXT ]] || exec @PROGRAM@ "$@"
[[ $NODE_OPTIONS == *node_hook.cjs* ]] || export NODE_OPTIONS+=" --require \"$results/node_hook.cjs\""
[[ " $* " == *" --test "* && $NODE_OPTIONS != *--test-reporter* ]] || exec @PROGRAM@ "$@"

version=$(@PROGRAM@ --version)
major=${version:1:2}
((major >= 20)) || exec @PROGRAM@ "$@"
options=("--test-reporter=$results/node_reporter.mjs")
options+=("--test-reporter-destination=$results/$(date +%s.%N).tap")
[[ $* == *--test-reporter-destination* ]] || options+=(--test-reporter-destination=stdout)
if [[ $* != *--test-reporter[\ =]* ]]; then
    ((major >= 23)) && options+=(--test-reporter=spec) || options+=(--test-reporter=tap)
fi
unset TREADLE_TEST_RESULTS
exec @PROGRAM@ "${options[@]}" "$@"
