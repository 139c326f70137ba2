#!/bin/bash
# Stands before go on a check's PATH. It has `go test` name every test, and keeps a copy of that.
[[ $1 == test && $2 != -C* && $TREADLE_TEST_RESULTS && ! $PYTEST_CURRENT_TEST ]] || exec @PROGRAM@ "$@"
copy=$TREADLE_TEST_RESULTS/$(date +%s.%N).go
unset TREADLE_TEST_RESULTS
if [[ " $* " =~ \ --?(v|json)[\ =] ]]; then
    @PROGRAM@ "$@" | tee "$copy"
else
    @PROGRAM@ test -v "${@:2}" | tee "$copy" |
        grep --text --line-buffered -Ev '^(=== [A-Z]+ | *--- (PASS|SKIP): |PASS$)'
fi
exit "${PIPESTATUS[0]}"
