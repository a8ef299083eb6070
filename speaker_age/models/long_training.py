"""What a long training gets from its caller: frames that need not fit in memory, and a place to keep its progress."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speaker_age.arrays import Floats

BLOCK_FRAMES = 16384
LARGE_SAMPLE = 2_000_000  # frames: a sample this large covers the speakers even if it is read in contiguous runs


@dataclass(frozen=True)
class FrameStream:
    """Frames that are read a block at a time, and seeded samples of them."""

    read: Callable[[int, int], Floats]  # the frames from a start up to a stop
    spans: Sequence[tuple[int, int]]  # the (start, stop) ranges of the frames to use

    def __len__(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    def sample(self, most: int, seed: int) -> Iterator[Floats]:
        """Blocks that hold an even sample of at most `most` frames."""
        rng, total, seen, waiting = np.random.default_rng(seed), len(self), 0, []
        for start, stop in self.spans:
            for low in range(start, stop, BLOCK_FRAMES):
                count = min(BLOCK_FRAMES, stop - low)
                quota = (seen + count) * most // total - seen * most // total
                seen += count
                if most >= LARGE_SAMPLE and 0 < quota < count:  # one run a block, so the rest is never read
                    low += int(rng.integers(count - quota + 1))
                    waiting.append(self.read(low, low + quota))
                elif quota:
                    block = self.read(low, low + count)
                    waiting.append(block if quota >= count else block[rng.choice(count, quota, replace=False)])
                if waiting and (seen == total or sum(map(len, waiting)) >= BLOCK_FRAMES // 2):
                    yield waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
                    waiting = []


class Checkpoint:
    """Where a training run saves its progress. This base class saves nothing; a stage's output saves it on disk."""

    def load_checkpoint(self) -> tuple[dict[str, Floats], list[float]] | None:
        """The arrays, and the objective of each iteration so far."""
        return None

    def save_checkpoint(self, objectives: list[float], **arrays: Floats) -> None:
        pass


NOWHERE = Checkpoint()
