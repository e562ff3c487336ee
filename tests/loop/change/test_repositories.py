"""Decisions in repositories as teams really have them."""

import json
import shutil
import subprocess

import pytest
from desks import Desk, actions, lines
from many_kernels import git_calls, many_kernels
from projects import BRIEF, FAST, PATIENT, SLOW, SPEC, Workshop, kernel_source

from ktui import api
from ktui.api.decisions import apply_patch
from ktui.errors import InputError, Refusal
from ktui.loop.edits.steps import journal_path

EDIT = lines((1, 5))
READS_A_TABLE = (
    "import json, pathlib\n"
    "N = json.loads((pathlib.Path(__file__).resolve().parent / 'tuned.json').read_text())\n"
) + kernel_source("N")


def test_signed_commits_are_read_and_a_keep_is_signed(desk, tmp_path):
    signer = tmp_path / "signer"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null\n"
        'case "$*" in *--verify*) echo "gpg: Good signature" >&2\n'
        'echo "[GNUPG:] GOODSIG 1 T"; exit;; esac\n'
        "printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
        "printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'\n"
    )
    signer.chmod(0o755)
    for key, value in {"gpg.program": signer, "commit.gpgsign": 1, "log.showSignature": 1}.items():
        desk.git("config", key, str(value))
    desk.begin(kernel=lines())
    desk.open()
    desk.write("kernel.py", EDIT)
    desk.git("commit", "--quiet", "-m", "work in progress", "kernel.py")
    assert "Good signature" in desk.git("log", "-1")
    assert desk.differing() == {"kernel.py": lines()}
    decided = desk.keep()
    assert "gpgsig" in desk.git("cat-file", "commit", "HEAD")
    assert desk.state.keep_commits == {decided.id: desk.git("rev-parse", "HEAD")}


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="no git-lfs")
def test_a_table_in_lfs_reaches_every_baseline_and_is_restored_and_committed(project):
    project.git("lfs", "install", "--local", "--skip-repo")
    project.write(".gitattributes", "tuned.json filter=lfs -text\n")
    project.write("tuned.json", "8")
    project.write("kernel.py", READS_A_TABLE)
    project.commit()
    project.propose()
    project.write("tuned.json", "2")
    assert project.bench(options=BRIEF, against="HEAD").speedup.geomean > 1.5
    assert project.bench(options=PATIENT).verdict == "faster"
    decided = api.decide(project.kernel, "shelve", reason="later", reconsider_if="later")
    assert project.read("tuned.json") == "8"
    apply_patch(project.kernel, decided.id)
    assert project.read("tuned.json") == "2"
    api.undo(project.kernel)
    api.decide(project.kernel, "keep")
    assert project.git("show", "HEAD:tuned.json").startswith("version https://git-lfs")
    assert project.git("status", "--short") == ""


def test_a_module_beyond_a_linked_folder_is_measured_and_named_as_git_names_it(project):
    project.write("src/common/util.py", "N = 8\n")
    (project.root / "lib").symlink_to("src/common")
    project.write("kernel.py", "from lib import util\n" + kernel_source("util.N"))
    project.commit()
    assert project.bench(options=BRIEF, against="HEAD").unchanged
    project.propose()
    project.write("src/common/util.py", "N = 2\n")
    assert project.bench(options=PATIENT).verdict == "faster"
    assert actions(api.decide(project.kernel, "keep")) == {"src/common/util.py": "commit"}


def test_a_function_that_only_a_registry_leads_to_belongs_once_a_run_has_called_it(project):
    others = ("ops/other.py", "ops/no_package/other.py", "beside.py")
    project.write(
        "ops/__init__.py", "from . import fast, other\nimport ops.no_package.other, beside\n"
    )
    project.write("ops/fast.py", SLOW)
    for path in others:
        project.write(path, "")
    project.write(
        "kernel.py", "import ops, sys\nscale = lambda x: sys.modules['ops.fast'].scale(x)\n"
    )
    project.commit()
    project.propose()
    project.write("ops/fast.py", FAST)
    for path in others:
        project.write(path, "# half done\n")
    assert project.state.change.own == ("ops/fast.py",)


@pytest.mark.parametrize("path", ["kernel.py", "spec.py"])
def test_a_hypothesis_can_be_dropped_when_its_entry_or_spec_is_deleted(desk, path):
    desk.open()
    (desk.root / path).unlink()
    desk.discard()
    assert (desk.read("kernel.py"), desk.memory.hypothesis) == (SLOW, None)


def test_a_renamed_entry_takes_its_line_of_the_config_and_no_other(desk):
    desk.add_kernel("twin", SLOW)
    config = desk.read("ktui.toml")
    desk.open()
    desk.git("mv", "kernel.py", "new.py")
    desk.write("new.py", FAST)
    renamed = config.replace("kernel.py", "new.py")
    desk.write("ktui.toml", renamed + "timeout_s = 9\n")
    assert desk.differing() == {"kernel.py": SLOW, "new.py": None}
    done = actions(desk.discard())
    assert done == {"kernel.py": "restore", "ktui.toml": "restore", "new.py": "delete"}
    assert desk.read("ktui.toml") == config + "timeout_s = 9\n"
    assert desk.git("status", "--short", "*.py") == ""
    api.undo(desk.kernel)
    desk.keep()
    assert desk.at_head("ktui.toml") == renamed
    assert desk.git("ls-files", "*.py").split() == ["new.py", "spec.py", "twin.py"]


def test_a_hook_that_reformats_the_records_and_fails_is_tried_again(desk):
    desk.open()
    desk.write("kernel.py", FAST)
    memory = "kernel-memory/scale/memory.md"
    desk.hook(
        "pre-commit", f"grep -q '^- ' {memory} || exit 0\nsed -i 's/^- /* /' {memory}\nexit 1"
    )
    decided = desk.keep()
    assert f"* Best version: {decided.id}" in desk.at_head(memory)
    assert (desk.git("status", "--short"), api.status(desk.kernel).altered) == ("", ())


def test_a_hook_that_reformats_and_goes_on_failing_leaves_no_best_version(desk):
    hypothesis = desk.open()
    desk.write("kernel.py", FAST)
    desk.hook("pre-commit", "sed -i 's/^- /* /' kernel-memory/scale/memory.md; exit 1")
    with pytest.raises(InputError, match="git commit"):
        desk.keep()
    memory = desk.memory
    assert (memory.state.fields, memory.decisions, memory.hypothesis.id) == ((), (), hypothesis)
    assert desk.discard().files


def test_a_project_in_a_monorepos_subfolder(shop, monkeypatch):
    shop.start_repository()
    shop.write("library/factor.py", "TWO = 2\n")
    inner = Workshop(shop.root / "team/子 project")
    imports = (
        "import pathlib, sys\n"
        "sys.path.insert(0, str(pathlib.Path(__file__).parents[2] / 'library'))\n"
        "import factor\n"
    )
    inner.write("kernel.py", imports + SLOW)
    inner.write("spec.py", SPEC)
    inner.json("init", "scale", "--entry", "kernel.py:scale", "--spec", "spec.py", "--here")
    shop.commit()
    assert "team/子 project/ktui.toml" in shop.ktui("status").stderr
    assert inner.bench(options=BRIEF, against="HEAD").unchanged
    desk = Desk(inner.root, monkeypatch)
    desk.open()
    shop.write("library/factor.py", "TWO = 2.0\n")
    desk.write("kernel.py", imports + FAST)
    desk.git("commit", "--quiet", "-m", "work in progress", "kernel.py")
    desk.write("kernel.py", imports + FAST + "# more\n")
    desk.git("add", "kernel.py")
    decided = desk.discard()
    assert desk.read("kernel.py") == imports + SLOW
    assert apply_patch(desk.kernel, decided.id) == ["kernel.py"]
    api.undo(desk.kernel)
    desk.keep()
    assert shop.git("status", "--short") == " M library/factor.py"
    assert desk.at_head("kernel.py").endswith("# more\n")
    assert journal_path(desk.kernel).is_relative_to(shop.root / ".git/ktui/projects")


def test_records_that_git_ignores_are_warned_of_with_the_rule_and_its_remedy(desk):
    desk.write(".gitignore", "runs/\n*.patch\n")
    (warning,) = api.status(desk.kernel).warnings
    assert "runs, patches" in warning and ".gitignore:2: *.patch" in warning
    desk.open()
    assert desk.discard().warnings == (warning,)
    desk.write("kernel-memory/scale/.gitignore", "!runs/\n!*.patch\n")
    assert api.status(desk.kernel).warnings == ()


def test_a_large_or_oddly_named_file_does_not_stop_a_hypothesis(desk):
    (desk.root / "weights.bin").write_bytes(bytes(2 << 20))
    subprocess.run(["touch", b"\xd6\xd0.txt"], cwd=desk.root, check=True)
    hypothesis = desk.open()
    start = json.loads(desk.read(f".git/ktui/hypotheses/scale/{hypothesis}/start.json"))
    assert (start["saved"], start["unsaved"]) == (["kernel.py"], ["weights.bin"])


def test_status_asks_git_no_more_than_in_proportion_to_the_kernels(tmp_path):
    few, many = (git_calls(many_kernels(tmp_path / str(n), n), "status") for n in (2, 8))
    assert many <= 4 * few


def test_a_hook_that_sweeps_other_work_in_has_its_commit_taken_back(desk):
    desk.write("README.md", "public\n")
    head = desk.commit()
    desk.open()
    desk.write("kernel.py", FAST)
    desk.write("README.md", "private\n")
    desk.hook("pre-commit", "git add -u")
    with pytest.raises(Refusal, match=r"A git hook added edits to README\.md"):
        desk.keep()
    assert (desk.git("rev-parse", "HEAD"), desk.memory.decisions) == (head, ())


def test_a_hook_that_stages_whole_files_names_an_older_edit_and_lets_an_undo_through(desk):
    desk.begin(kernel=lines())
    desk.write("kernel.py", lines((10, "0  # older")))
    desk.open()
    desk.write("kernel.py", lines((1, 5), (10, "0  # older")))
    desk.hook("pre-commit", "git add $(git diff --cached --name-only)")
    with pytest.raises(Refusal, match=r"added edits to kernel\.py that are no part of the change"):
        desk.keep()
    api.change(desk.kernel, take="kernel.py")
    desk.keep()
    api.undo(desk.kernel)
    assert desk.at_head("kernel.py") == lines()


def test_a_keeps_subject_can_follow_the_teams_rule_and_no_stray_file_is_committed(desk):
    desk.configure('commit_subject = "perf({kernel}): {idea}"')
    desk.hook("commit-msg", 'grep -q "^perf(" "$1"')
    desk.open()
    desk.write("kernel.py", FAST)
    desk.write("kernel-memory/scale/scratch.txt", "")
    desk.keep()
    assert desk.git("log", "-1", "--format=%s") == "perf(scale): An idea"
    assert "scratch" not in desk.git("ls-files")


def test_a_kernel_in_the_same_file_moves_back_and_forth_with_a_rename(desk):
    config = (
        desk.read("ktui.toml") + '[kernels.twin]\nentry = "kernel.py:other"\nspec = "spec.py"\n'
    )
    desk.write("ktui.toml", config)
    desk.commit()
    desk.open()
    desk.git("mv", "kernel.py", "new.py")
    desk.write("ktui.toml", config.replace("kernel.py", "new.py"))
    desk.discard()
    assert desk.read("ktui.toml") == config
    api.undo(desk.kernel)
    desk.keep()
    assert desk.at_head("ktui.toml") == config.replace("kernel.py", "new.py")


def test_data_belongs_to_the_kernel_that_runs_the_module_which_reads_it(project):
    reads = "import pathlib\nN = int(pathlib.Path(__file__).with_suffix('.txt').read_text())\n"
    project.write("ops/__init__.py", "from . import own, other\n")
    for name in ("own", "other"):
        project.write(f"ops/{name}.py", reads)
        project.write(f"ops/{name}.txt", "8")
    project.write("kernel.py", "from ops import own\n" + kernel_source("own.N"))
    project.commit()
    project.propose()
    for name in ("own", "other"):
        project.write(f"ops/{name}.txt", "2")
    edited = {each.path: each.belonging for each in api.change(project.kernel)}
    assert edited == {"ops/own.txt": "change", "ops/other.txt": "not-run"}


@pytest.mark.parametrize("kind", ["ignored", "submodule"])
def test_an_edit_that_git_does_not_see_is_named_and_never_committed(desk, kind):
    vendor = Workshop(desk.root / "vendor")
    vendor.write("util.py", lines())
    if kind == "ignored":
        desk.write(".gitignore", "vendor/\n")
    else:
        vendor.start_repository()
        vendor.commit()
    uses = "from vendor import util\nprint(util.N1)\n"
    desk.begin(kernel=uses + SLOW)
    desk.open()
    vendor.write("util.py", EDIT)
    desk.write("kernel.py", uses + FAST)
    assert desk.edited() == {"kernel.py": "change", "vendor/util.py": "outside-git"}
    assert actions(desk.keep()) == {"kernel.py": "commit"}
    assert "vendor/util.py" not in desk.git("ls-files")


@pytest.mark.parametrize("autocrlf", ["true", "input", "false"])
def test_windows_line_endings_stay_as_they_were(desk, autocrlf):
    def save(*changed):
        (desk.root / "kernel.py").write_bytes(
            b"\xef\xbb\xbf" + lines(*changed).encode().replace(b"\n", b"\r\n")
        )
        return (desk.root / "kernel.py").read_bytes()

    desk.git("config", "core.autocrlf", autocrlf)
    save()
    desk.commit()
    older = save((10, "0  # older"))
    desk.open()
    save((1, 5), (10, "0  # older"))
    desk.discard()
    assert (desk.root / "kernel.py").read_bytes() == older
    api.undo(desk.kernel)
    desk.keep()
    assert desk.git("diff", "--numstat", "HEAD^", "HEAD", "kernel.py").split()[:2] == ["1", "1"]


def test_a_module_that_is_loaded_by_its_path_belongs(project):
    project.write("passes.py", "N = 8\n")
    loads = "import runpy\nN = runpy.run_path(__file__.replace('kernel.py', 'passes.py'))['N']\n"
    project.write("kernel.py", loads + kernel_source("N"))
    project.commit()
    project.propose()
    project.write("passes.py", "N = 2\n")
    assert project.state.change.own == ("passes.py",)
