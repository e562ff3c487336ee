"""Profiles in the loop: as evidence, as bottlenecks, in decisions and in conditions."""

from dataclasses import replace

import pytest
from profilers import SAMPLES
from projects import FAST

from ktui.errors import InputError, Refusal
from ktui.language import Language, set_language
from ktui.loop.decide.decision import decide
from ktui.loop.decide.review import review
from ktui.loop.evidence import profiles
from ktui.loop.evidence.validity import evidence_fault
from ktui.loop.overview import Step, overview
from ktui.loop.propose.hypothesis import propose
from ktui.loop.remember import notes
from ktui.loop.remember.reconsider import reminders
from ktui.loop.remember.targets import recorded_target
from ktui.model.job import Environment
from ktui.model.memory import Outcome, Proposal
from ktui.profiles.diagnosis import diagnose
from ktui.profiles.formats import read_profile
from ktui.techniques.technique import Symptom

pytestmark = pytest.mark.recorded

RAW = SAMPLES / "raw.csv"
CPU = Environment("cpu", "Xeon", "3.12", "2.11", "host")
A100 = replace(CPU, device="cuda", name="NVIDIA A100")


def edited(folder, old, new):
    assert old in RAW.read_text()
    path = folder / "edited.csv"
    path.write_text(RAW.read_text().replace(old, new))
    return path


def test_commands_go_from_a_file_to_a_hypothesis(project):
    notes.abandon(project.kernel, "Pad the shared memory tile", "No room", "Smaller tiles")
    added = project.json("profile", "add", "scale", str(RAW))
    assert added["id"].startswith("P1-") and added["launches"] == 3
    padding = added["findings"][1]["suggestions"][0]
    assert padding["technique"] == "smem-padding"
    assert padding["abandoned"] == [project.memory.directions[0].id]
    made = project.json("profile", "bottleneck", "scale", "P1", "2")["id"]
    (bottleneck,) = project.memory.bottlenecks
    assert bottleneck.title == "transpose_tiled<0>: Shared-memory bank conflicts"
    assert (bottleneck.id, bottleneck.evidence) == (made, (added["id"],))
    assert "93.9%" in dict(bottleneck.fields)["Measured"]
    assert overview(project.state).step is Step.PROPOSE
    propose(project.kernel, Proposal("Swizzle", ("p1",), 20, made), CPU)
    assert project.memory.hypothesis.evidence == (added["id"],)


def test_show_and_compare_need_no_project(shop):
    shown = shop.json("profile", "show", str(RAW))
    assert (shown["format"], shown["launches"], len(shown["kernels"])) == ("ncu-raw", 3, 3)
    assert shown["total_us"] == pytest.approx(490.336)
    assert [each["bound"][:6] for each in shown["kernels"]] == ["memory", "latenc", "latenc"]
    after = edited(shop.root, '"14680064"', '"0"')
    moved = shop.json("profile", "compare", str(RAW), str(after))["kernels"][0]["metrics"]
    assert moved["excess_sectors"]["movement"] == "better"
    assert moved["occupancy"]["movement"] == "same"


def test_a_record_gives_the_findings_of_its_file(project):
    record = profiles.add_profile(project.kernel, SAMPLES / "details.txt")
    stored = profiles.find_profile(project.kernel, record.id)
    assert profiles.findings_of(stored) == diagnose(read_profile(SAMPLES / "details.txt"))


def test_bad_input_names_its_cause_and_records_nothing(project):
    with pytest.raises(InputError, match="not a profile"):
        profiles.add_profile(project.kernel, project.root / "spec.py")
    assert not project.kernel.profiles_folder.exists()
    record = profiles.add_profile(project.kernel, RAW)
    with pytest.raises(InputError, match="no finding 0"):
        profiles.nth_finding(record, 0)
    (project.kernel.profiles_folder / f"{record.id}.json").write_text("<<<<<<<")
    assert project.state.profiles == ()
    with pytest.raises(InputError, match=record.id):
        profiles.find_profile(project.kernel, "P1")


def test_a_profile_of_other_source_is_no_evidence(project):
    profiles.add_profile(project.kernel, RAW)
    project.write("kernel.py", FAST)
    project.commit()
    with pytest.raises(Refusal, match="other source"):
        propose(project.kernel, Proposal("Swizzle", ("P1",), 20), CPU)


def test_another_cards_file_serves_until_this_card_has_a_profile(project, tmp_path):
    foreign = profiles.add_profile(project.kernel, RAW)
    assert evidence_fault(project.state, foreign, A100) is None
    profiles.add_profile(project.kernel, edited(tmp_path, "NVIDIA H100 80GB HBM3", A100.name))
    assert "this is NVIDIA A100" in evidence_fault(project.state, foreign, A100)
    assert evidence_fault(project.state, foreign, CPU) is None


def test_a_decision_says_whether_the_targeted_metric_moved(project, tmp_path):
    kernel = project.kernel
    record = profiles.add_profile(kernel, RAW)
    made = profiles.make_bottleneck(kernel, record, profiles.nth_finding(record, 1))
    notes.change_bottleneck(kernel, project.memory.bottlenecks[0], "Strided stores", (record.id,))
    set_language(Language.ZH)
    assert profiles.make_bottleneck(kernel, record, profiles.nth_finding(record, 1)) == made
    set_language(Language.EN)
    propose(kernel, Proposal("Make fewer passes", (record.id,), 50, made), None)
    project.write("kernel.py", FAST)
    project.bench()
    assert "was 77.8%" in str(review(project.state).target_change)
    profiles.add_profile(kernel, edited(tmp_path, '"14680064"', '"0"'))
    decide(kernel, Outcome.KEEP, "Faster")
    said = recorded_target(project.memory.decisions[0])
    assert said.startswith("excess_sectors @ transpose_naive: 77.8% → 0.0%, improved")
    assert project.git("status", "--short") == ""


def test_a_target_under_the_name_of_the_first_release_is_the_same_bottleneck(project, tmp_path):
    hidden = "std::enable_if<((8)>(0)), void>::type demo::add_norm<8>"
    record = profiles.add_profile(project.kernel, edited(tmp_path, "transpose_naive", hidden))
    finding = profiles.nth_finding(record, 1)
    made = profiles.make_bottleneck(project.kernel, record, finding)
    path = project.kernel.memory_path
    assert recorded_target(project.memory.bottlenecks[0]) == "excess_sectors @ add_norm<8>"
    path.write_text(path.read_text().replace(r"@ add_norm\<8>", "@ enable_if"))
    assert recorded_target(project.memory.bottlenecks[0]) == "excess_sectors @ enable_if"
    assert profiles.make_bottleneck(project.kernel, record, finding) == made


def test_a_technique_in_the_source_is_not_suggested(project):
    record = profiles.add_profile(project.kernel, RAW)
    launch_bound = replace(profiles.nth_finding(record, 1), symptom=Symptom.LAUNCH_BOUND)

    def suggested(body):
        project.write("kernel.py", f"import torch\n\ndef scale(x):\n    {body}\n    return x\n")
        found = profiles.adviser(project.state).suggest(launch_bound)
        return [each.technique.id for each in found]

    assert "cuda-graphs" in suggested("# torch.cuda.CUDAGraph() may help")
    assert "cuda-graphs" not in suggested("torch.cuda.CUDAGraph().replay()")


def test_a_condition_tests_a_metric_of_the_source_that_stands(project):
    kernel = project.kernel
    met = notes.abandon(kernel, "Unroll", "No gain", "", "occupancy > 50")
    notes.abandon(kernel, "Prefetch", "No gain", "", "occupancy > 60 or tensor_pipe < 5")
    source = project.read("kernel.py")
    project.write("kernel.py", FAST)
    profiles.add_profile(kernel, RAW)
    assert reminders(project.state) == {}
    project.write("kernel.py", source)
    profiles.add_profile(kernel, RAW)
    ripe = reminders(project.state)
    assert {key: each.because for key, each in ripe.items()} == {met: "occupancy is now 57.16"}
