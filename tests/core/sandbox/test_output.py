import pytest

from treadle_core.masking import Masker
from treadle_core.sandbox.transcript import KEPT_CHARACTERS, MAX_LOG_CHARACTERS, Transcript

SECRET = "correct-horse-battery"
KEY = "-----BEGIN PRIVATE KEY-----\nbody0001\nbody0002\n-----END PRIVATE KEY-----\n"


def transcribe(tmp_path, chunks):
    transcript = Transcript(tmp_path / "log", Masker([SECRET]))
    for chunk in chunks:
        transcript.feed(chunk)
    return transcript.close(), (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (f"é {SECRET} 🙂\n", "é [secret] 🙂"),
        (f"before\n{KEY}after", "before\n[secret]\nafter"),
        ("\x1b[31mred\x1b[0m\x07\0\r\n50%\r100%", "red\n50%\n100%"),
        ("\x1b]8;;http://a.test\x1b\\link\x1b]8;;\x07\x1b(B\x1b[m", "link"),
    ],
)
def test_output_that_trickles_in_is_masked_and_made_plain(tmp_path, printed, shown):
    end, log = transcribe(tmp_path, (bytes([byte]) for byte in printed.encode()))

    assert (end, log) == (shown, f"{shown}\n")


def test_a_secret_is_not_split_where_an_endless_line_is_broken(tmp_path):
    _, log = transcribe(tmp_path, [f"{'x' * 50_000} {SECRET[:9]}".encode(), SECRET[9:].encode()])

    assert log.endswith("\n[secret]\n")


async def test_floods_of_output_leave_memory_flat_and_logs_bounded(world):
    # There the job process is the program's parent, and can be seen.
    world.configure(sandbox="files")
    peak = f"grep VmHWM /proc/$PPID/status >> {world.traces}/peaks"
    flood = (
        f"{peak}; yes line | head -c 150M; head -c 150M /dev/zero | tr '\\0' x; {peak}; echo end"
    )
    world.project()
    world.agent(f"{flood}; progress")

    loop = await world.run(check=f"test -e work.txt && {{ {flood}; }}; false", max_ticks=1)

    kilobytes = [int(word) for word in (world.traces / "peaks").read_text().split()[1::3]]
    assert len(kilobytes) == 4
    assert max(kilobytes) - min(kilobytes) < 30_000
    for output in (loop.last_tick.output, loop.check.output):
        assert (len(output), output[-4:]) == (KEPT_CHARACTERS, "xend")
    for stage in ("agent", "check"):
        log = (world.engine.workspace(loop.id).job(2) / f"{stage}.log").read_text()
        assert len(log) < MAX_LOG_CHARACTERS * 1.1
        assert log.endswith("characters.]\n")
