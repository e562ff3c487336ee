"""Whose line a sample counts for, and the occupancy that a binary allows."""

import itertools
import subprocess
from pathlib import Path

import pytest
from compiling import needs_nvcc
from places import DATA

from ktui.code import occupancy as limits
from ktui.code.costs import KernelCosts
from ktui.code.occupancy import occupancy
from ktui.code.origins import Frame
from ktui.code.ptx import read_ptx
from ktui.code.sampling import matched
from ktui.cuda.toolkit import find_nvcc
from ktui.model.code import Instruction, InstructionCounts, Listing, SampledKernel, SourceLine
from ktui.profiles.readers.ncu_source import samples_in

SOURCE_PAGE = DATA / "code" / "source-page.csv"


def row(line, text, executed=10, counts=None, stalls=None, **fields):
    chain = (SourceLine("k.cu", line),) if line else ()
    counted = InstructionCounts(executed=executed, stalls=stalls or {}, **(counts or {}))
    return Instruction(text, chain, **fields), counted


def costs_of(*rows):
    sass, counts = zip(*rows, strict=True)
    return KernelCosts(Listing("k", None, sass), counts)


def shares(costs):
    return {line.place.line: round(line.share, 2) for line in costs.ranking}


def test_a_wait_counts_for_the_loads_in_flight_by_their_traffic():
    costs = costs_of(
        row(1, "LDG R0", counts={"sectors": 40}, result_on=0),
        row(2, "FADD R0", waits_on=0b1),
        row(3, "LDG R0", counts={"sectors": 40}, result_on=0),
        row(4, "LDG R1", counts={"sectors": 120, "excess_sectors": 80}, result_on=1),
        row(5, "FADD R0", waits_on=0b1, stalls={"long_scoreboard": 80, "selected": 20}),
    )
    assert shares(costs) == {4: 0.6, 3: 0.2, 5: 0.2}
    user = costs.lines[SourceLine("k.cu", 5)]
    assert (user.landed, user.awaited.line, user.stall) == (1, 4, "selected")
    assert costs.ranking[0].sector_ratio == 3


def test_a_load_is_found_around_a_loop_and_not_on_a_path_that_never_ran():
    costs = costs_of(
        row(1, "FADD R0", waits_on=0b1, stalls={"long_scoreboard": 10}),
        row(2, "LDG R0", counts={"sectors": 40}, result_on=0),
        row(3, "BRA 0x40", targets=(4,)),
        row(4, "LDG R0", executed=0, result_on=0),
        row(5, "@P0 BRA 0x0", targets=(0,)),
    )
    assert shares(costs) == {2: 1}


def test_only_the_wasted_part_of_a_full_queue_moves_and_a_barrier_gets_its_wait():
    costs = costs_of(
        row(1, "STS [R0]", counts={"wavefronts": 50}, stalls={"mio_throttle": 80}),
        row(2, "BAR.SYNC 0x0"),
        row(
            3, "LDS R0", counts={"wavefronts": 50, "excess_wavefronts": 25}, stalls={"barrier": 20}
        ),
    )
    assert shares(costs) == {1: 0.6, 2: 0.2, 3: 0.2}


def test_a_subroutine_counts_for_its_callers_by_how_often_they_call():
    costs = costs_of(
        row(1, "CALL div", executed=30, targets=(4,)),
        row(2, "CALL div", executed=10, targets=(4,)),
        row(None, "NOP", stalls={"wait": 20}),
        row(3, "EXIT"),
        row(None, "IMAD R0", executed=40, routine=4, stalls={"wait": 80}),
    )
    assert shares(costs) == {1: 0.6, 2: 0.2}
    assert costs.unplaced == pytest.approx(0.2)


def test_older_triton_names_the_calls_only_in_a_comment():
    ptx = """
.visible .entry attend(
.loc 2 170 27 // standard.py:170:27 @[ standard.py:191:40 @[ my flash.py:20:51 ] ]
max.f32 %r1, %r2, %r3;
.file 2 "/lib/standard.py"
"""
    (line,) = read_ptx(ptx, ["/src/my flash.py"])["attend"].values()
    assert line.frames[::2] == (Frame("/lib/standard.py", 170), Frame("/src/my flash.py", 20))


def test_the_source_page_is_read_by_each_launchs_own_columns_and_launches_add_up():
    lines = SOURCE_PAGE.read_text().splitlines()
    gather, transpose = samples_in(lines)
    assert (gather.name, len(gather.texts)) == ("gather_kernel", 38)
    assert sum(each.excess_sectors for each in gather.counts) == 28 * (1 << 22) // 32
    assert sum(each.excess_wavefronts for each in gather.counts) == 0
    assert sum(each.excess_wavefronts for each in transpose.counts) > 0
    twice, _ = samples_in(lines * 2)
    assert [each.executed for each in twice.counts] == [2 * each.executed for each in gather.counts]


def test_samples_go_only_to_the_binary_that_they_were_taken_of():
    def listing(name, text="IMAD R0, R1, -0x3"):
        return Listing(name, None, (Instruction(text),))

    sampled = [
        SampledKernel(f"void ns::k<(int){size}, (bool)1>(float *)", ("IMAD R0, R1, -0x3",), ())
        for size in (4, 8)
    ]
    listings = {"a": listing("ns::k<8u, true>"), "b": listing("ns::k<16, true>")}
    listings |= {"c": listing("ns::k<4, true>", "IMAD R0, R1, 0x21"), "d": listing("other")}
    assert matched(listings, sampled) == {"a": sampled[1]}


CALCULATOR = r"""
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
    cudaOccDeviceProp card; cudaOccFuncAttributes kernel; cudaOccDeviceState state;
    cudaOccResult got;
    int warps, kb, bytes, threads;
    while (scanf("%d %d %d %d %d %d %d", &card.computeMajor, &card.computeMinor, &warps, &kb,
                 &kernel.numRegs, &bytes, &threads) == 7) {
        card.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
        card.maxThreadsPerMultiprocessor = warps * 32; card.warpSize = 32; card.numSms = 1;
        card.regsPerBlock = card.regsPerMultiprocessor = 65536;
        card.reservedSharedMemPerBlock = card.computeMajor >= 8 ? 1024 : 0;
        card.sharedMemPerBlock = 48 << 10; card.sharedMemPerMultiprocessor = kb << 10;
        card.sharedMemPerBlockOptin = (kb << 10) - card.reservedSharedMemPerBlock;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN; kernel.maxDynamicSharedSizeBytes = bytes;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&got, &card, &kernel, &state, threads, bytes))
            return 1;
        printf("%d\n", got.activeBlocksPerMultiprocessor * ((threads + 31) / 32));
    }
}
"""


@needs_nvcc
def test_occupancy_is_that_of_cudas_own_calculator(tmp_path):
    (tmp_path / "main.cpp").write_text(CALCULATOR)
    subprocess.run([find_nvcc(), "-cudart=none", "main.cpp"], cwd=tmp_path, check=True)
    cards = limits._MULTIPROCESSORS
    sizes = (16, 33, 72, 168, 255), (0, 3000, 20_000, 49_152), (32, 100, 256, 384, 1024)
    launches = list(itertools.product(cards, *sizes))
    questions = "\n".join(
        f"{name[3:-1]} {name[-1]} {cards[name].warps} {cards[name].shared_kb} {regs} {size} {n}"
        for name, regs, size, n in launches
    )
    done = subprocess.run(
        [Path(tmp_path, "a.out")], input=questions, capture_output=True, text=True
    )
    ours = [round(occupancy(*each).percent * cards[each[0]].warps / 100) for each in launches]
    assert ours == list(map(int, done.stdout.split()))


def test_occupancy_names_its_limiter_and_is_a_bound_without_a_launch():
    assert occupancy("sm_90a", 168, 0, 128).words == "occupancy 19%, limited by registers"
    assert occupancy("sm_90a", 32, 100_000, 256).limiters == ("shared",)
    assert occupancy("sm_80", 64, 0, None).words == "occupancy up to 50%, limited by registers"
    assert occupancy("sm_990", 32, 0, 128) is None


def test_the_wait_for_a_warpgroups_product_is_not_called_a_barrier():
    costs = costs_of(
        row(1, "HGMMA.64x64x16.F32 R0, gdesc[UR4], R0, gsb0"),
        row(2, "WARPGROUP.DEPBAR.LE gsb0, 0x0", stalls={"barrier": 30}),
        row(3, "BAR.SYNC 0x0"),
        row(4, "WARPGROUP.ARRIVE", stalls={"barrier": 10}),
    )
    assert [(line.place.line, line.stall) for line in costs.ranking] == [
        (2, "gmma"),
        (3, "barrier"),
    ]
