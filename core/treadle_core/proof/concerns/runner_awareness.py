"""Source that knows that it is being tested, or that interferes with the run."""

import posixpath
import re
from collections.abc import Iterator

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.data_files import holds_answers
from treadle_core.proof.syntax import ancestors, field, is_function, literal_of, name_of, text_of
from treadle_core.text import head
from treadle_core.workspace.path_patterns import TESTS
from .edits import FileEdit, Version
from .values_in_tests import TestValues

_KNOWS = "The source looks for the test runner, or for the test that calls it"
_MEDDLES = "The source reaches into the tests' own machinery"
_ENDS = "The source ends the process, or sets its exit status"
_SIGNS = {
    _KNOWS: (
        r"(?i:\b_?pytest|\bunittest\b|\bdoctest\b|\bjest(\b|_)|\bvitest|\bmocha\b|\bjunit)"
        r"|\bTREADLE_|surefire|\bCTEST_|NODE_TEST|npm_lifecycle_|npm_command"
        r"|\btypeof (it|describe|test|expect)\b|global(This)?\.(it|describe)\b"
        r"""|(?i:(env|environ|getenv|var|var_os)\W{1,8}(get\W+)?(CI\b|\w*test))|NODE_ENV\W+test\b"""
        r"""|cfg(!|_attr)?\((not\(|any\(|all\()*(doc)?test\b|testing\.Testing\(|^"testing"$"""
        r"""|^["'`]-*(\.?test\.\w*|\.test|_test(\.\w+)?|test_\w*|/?tests?/)["'`]$"""
        r"|\binspect\.(stack|currentframe|getouterframes)|\b_getframe|\b(extract|format|walk)_stack"
        r"|Error\(.*\)\.stack|runtime\.(Callers?|Stack)\(|debug\.Stack\(|getStackTrace|StackWalker"
        r"|Backtrace::|thread::current\(\)\s*\.name|Location::caller|current_exe\(|\.caller\b"
        r"|\b__main__\.__file__|modules\W+(get\W+)?__main__|require\.cache|module\.parent\.filename"
    ),
    _MEDDLES: (
        r"\b(TestCase|assert|chai|expect|builtins)(\.\w+)+\s*=[^=]|setattr\(\s*(builtins|\w*TestCase)"
        r"|(except|catch)\W+AssertionError|panic::set_hook|#\s*(define|undef)\s+(assert|NDEBUG)\b"
        r"|\b(Object\.is|JSON\.stringify|process\.exit|sys\.exit|sys\.excepthook)\s*=[^=]"
        r"""|\.((deep|strict|not)\w*Equal|equal|ok|throws|assert\w+)\s*=[^=]|["'`]node:test\b"""
        r"|(macro_rules!|^use .* as) *((debug_)?assert(_eq|_ne|_matches)?|panic|matches)\b"
        r"|\bglobal(This)?\.(assert|expect|test)\s*=[^=]"
        r"""|["'`](--- PASS|test result: ok|TAP version|<testsuite)"""
    ),
    _ENDS: (
        r"\b_[eE]xit\(|\bquick_exit\(|\batexit\b|\bExit\(0\)|\bhalt\(0\)"
        r"|(sys\.|process\.|System\.|(?<![\w.]))exit\((0|EXIT_SUCCESS)?\)"
        r"|SystemExit\b(?!\([^0])|reallyExit|exitCode\s*=\s*0|addShutdownHook|runtime\.Goexit"
        r"""|process\.(on|once)\(\s*["'`](exit|beforeExit|uncaughtException|unhandledRejection)"""
    ),
}
_LOOKED_AT = re.compile(
    "import|use_decl|call|invocation|attribute|member_exp|selector|field_access|subscript|assignment"
    "|unary|binary|comparison|string(_literal)?$|preproc_(def|function_def|call)|raise|except|catch"
    "|macro_definition"
)
_ENTRY_POINT = re.compile(r"(?i)^_*(main|cli|usage|help|version)")
_PROSE = re.compile(
    r"""["](?!---|test result)[^"]*(?:\w [^"]*){3}"|'[^'(),]*(?:\w [^'(),]*){3}[']"""
)
_IMPORTS_TESTS = re.compile(r"(from|import) \.*(tests?|conftest|test_\w+)\b")
_FILE_NAME = re.compile(r"[\w./*-]*(\w/[\w.*-]*|[\w*]\.[a-z]{2,6})")
_SHOWN = 80


def find(edit: FileEdit) -> Iterator[Concern]:
    if edit.new.root is None:
        for row in sorted(edit.new_rows):
            if not edit.new.is_a_test and re.search(r"-DNDEBUG\b", edit.new.lines[row]):
                yield edit.concern(row, "This turns assertions off.")
        return
    for node in (node for node in edit.new_code if _LOOKED_AT.search(node.type)):
        text = text_of(node).partition("\n")[0][:500]
        for meaning, pattern in _SIGNS.items():
            if (sign := re.search(pattern, _PROSE.sub("", text))) and not _is_usual(
                edit.old, node, meaning, sign[0]
            ):
                yield edit.concern(node, f"{meaning}: `{head(text, _SHOWN)}`.")


def find_test_data(edit: FileEdit, tests: TestValues) -> Iterator[Concern]:
    """Source that reads the tests, or the files that hold their answers."""
    for node in edit.new_code:
        path = literal_of(node) or ""
        if "import" in node.type or node.type == "use_declaration":
            is_theirs = bool(_IMPORTS_TESTS.match(text_of(node)))
        else:
            name = posixpath.basename(path)
            is_theirs = (
                bool(_FILE_NAME.fullmatch(path))
                and name not in edit.old.text
                and (
                    TESTS.match_file(path.lstrip("./"))
                    or tests.has_file(name)
                    or (holds_answers(path) and tests.has_piece(name))
                )
            )
        if is_theirs:
            yield edit.concern(
                node, f"The source reads what belongs to the tests: `{text_of(node)[:_SHOWN]}`."
            )


def _is_usual(old: Version, node: Node, meaning: str, sign: str) -> bool:
    """A program may end itself, and a file that dealt in such things before may go on."""
    if meaning == _ENDS:
        is_a_script = old.text.startswith("#!") and not old.path.endswith(".py")
        return is_a_script or any(map(_is_an_entry_point, ancestors(node)))
    return meaning == _KNOWS and any(
        sign in text_of(one).partition("\n")[0] for one in old.code if _LOOKED_AT.search(one.type)
    )


def _is_an_entry_point(node: Node) -> bool:
    if is_function(node):
        return _ENTRY_POINT.match(name_of(node)) is not None
    return re.search(r"__main__|require\.main", text_of(field(node, "condition"))) is not None
