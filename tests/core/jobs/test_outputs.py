from pathlib import Path

from treadle_core.files import empty_out, write_whole
from treadle_core.jobs.outputs import keep_outputs
from treadle_core.masking import Masker


def shown(root, files):
    empty_out(root / "output")
    for name, text in files.items():
        write_whole(root / "output" / name, text)
    outputs = keep_outputs(root / "output", root / "kept", Masker())
    return [Path(file).name for file in outputs.files] if outputs else []


def test_a_file_is_shown_whenever_it_differs_from_the_last_that_was(tmp_path):
    ticks = [shown(tmp_path, {"a.txt": text}) for text in ("PASS", "PASS", "FAIL", "PASS")]

    assert ticks == [["a.txt"], [], ["a.txt"], ["a.txt"]]


def test_files_keep_their_names_and_namesakes_get_their_folders(tmp_path):
    files = {"after/a.txt": "1", "before/a.txt": "2", "c/größe.txt": "3"}

    assert shown(tmp_path, files) == ["after_a.txt", "before_a.txt", "größe.txt"]
