import gzip
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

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


def zipped(content):
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", content)
    return packed.getvalue()


def test_a_zip_is_shown_only_if_all_of_it_can_be_searched_and_holds_no_secret(tmp_path):
    secret = f"ghp_{'a1B' * 12}".encode()
    files = {
        "clean.xlsx": zipped("total"),
        "secret.docx": zipped(secret),
        "nested.zip": zipped(zipped(secret)),
        "cut.zip": zipped(secret)[:-30],
        "huge.zip": zipped(bytes(60_000_000)),
        "log.gz": gzip.compress(secret),
    }

    assert shown(tmp_path, files) == ["clean.xlsx"]
