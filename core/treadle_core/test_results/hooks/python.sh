#!/bin/bash
# Stands before python on a check's PATH. It puts back the hook that setting PYTHONPATH has dropped.
hook=$TREADLE_TEST_RESULTS/python
[[ ! $TREADLE_TEST_RESULTS || $PYTHONPATH == *"$hook"* ]] || export PYTHONPATH=$hook${PYTHONPATH:+:$PYTHONPATH}
exec @PROGRAM@ "$@"
