#!/bin/bash
# Stands before cargo on a check's PATH. It has `cargo test` name every test, and keeps a copy of that.
[[ $* =~ ^((\+|-)[^\ ]+\ )*t(est)?(\ |$) && $TREADLE_TEST_RESULTS && ! $PYTEST_CURRENT_TEST ]] ||
    exec @PROGRAM@ "$@"
copy=$TREADLE_TEST_RESULTS/$(date +%s.%N).cargo
unset TREADLE_TEST_RESULTS
arguments=() added=
for word; do
    [[ $word == -q || $word == --quiet || $word == --no-fail-fast ]] || arguments+=("$word")
    [[ $added || ! $word =~ ^t(est)?$ ]] || { arguments+=(--no-fail-fast); added=1; }
done
@PROGRAM@ "${arguments[@]}" 2>&1 | tee "$copy"
exit "${PIPESTATUS[0]}"
