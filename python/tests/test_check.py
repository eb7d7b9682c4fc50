import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from numba import cuda, float32

import warpgrind

pytestmark = pytest.mark.filterwarnings("ignore:.*(under-utilization|copy overhead)")


@cuda.jit
def reverse(source, target, waits):
    tile, thread = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[thread] = source[thread]
    if waits:
        cuda.syncthreads()
    target[thread] = tile[63 - thread]


@triton.jit
def shift(source, target, by, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + (at + by) % (4 * BLOCK)) + 1)


def test_a_race_in_numba_raises_with_its_lines_each_time():
    source, target = cuda.to_device(np.arange(64, dtype=np.float32)), cuda.device_array(64, np.float32)
    for _ in range(2):
        with pytest.raises(warpgrind.MistakesFound, match="cuda.syncthreads") as found, warpgrind.check():
            reverse[1, 64](source, target, False)
        [mistake] = found.value.mistakes
        assert (mistake.kind, mistake.kernel) == ("race", "reverse")
        assert sorted(mistake.lines) == [(__file__, 16), (__file__, 19)]
    with warpgrind.check(suppress=["race@test_check.py:16"]):
        reverse[1, 64](source, target, False)


def test_memory_from_inside_the_block_is_unset_until_it_is_written():
    target = cuda.device_array(64, np.float32)
    with pytest.raises(warpgrind.MistakesFound, match="Unset value"), warpgrind.check():
        reverse[1, 64](cuda.device_array(64, np.float32), target, True)
    with warpgrind.check(["race", "bounds"]):
        reverse[1, 64](cuda.device_array(64, np.float32), target, True)


def test_blocks_of_a_triton_kernel_race_only_if_they_read_each_others_elements():
    numbers = torch.zeros(512)
    checked_shift = warpgrind.check()(lambda by: shift[(4,)](numbers, numbers, by, BLOCK=128))
    checked_shift(0)
    assert numbers.eq(1).all()
    with pytest.raises(warpgrind.MistakesFound, match="Race between blocks in shift"):
        checked_shift(128)


@triton.jit
def normalise(rows, step, BLOCK: tl.constexpr):
    at = tl.program_id(0) * step + tl.arange(0, BLOCK)
    row = tl.load(rows + at)
    tl.store(rows + at, row / tl.sum(row))


@pytest.mark.parametrize("block", [16, 64])
def test_spare_threads_of_a_small_tile_race_with_nothing(block):
    with warpgrind.check():
        normalise[(4,)](torch.ones(256), block, BLOCK=block)
    with pytest.raises(warpgrind.MistakesFound, match="Race between blocks"), warpgrind.check():
        normalise[(4,)](torch.ones(256), block // 2, BLOCK=block)


def test_profiles_go_on_after_a_check():
    numbers = torch.zeros(256)
    with warpgrind.check():
        shift[(4,)](numbers, torch.zeros(256), 64, BLOCK=64)
    with warpgrind.profile() as profile:
        shift[(4,)](numbers, torch.zeros(256), 64, BLOCK=64)
    assert [launch.kernel for launch in profile.launches] == ["shift"]


def test_an_unknown_kind_is_refused():
    with pytest.raises(warpgrind.Error, match="bounds, sync"), warpgrind.check(["races"]):
        pass
