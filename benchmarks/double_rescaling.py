"""MNAdd-Seq with and without the double rescaling in the replay buffer of NeSy-CL's code.

That buffer keeps pixels from 0 to 255 as floats. On replay they pass through `ToPILImage`, which
takes floats to lie between 0 and 1, multiplies them by 255 and wraps them into bytes. Both arms
have the same seeds, batches and buffer contents, and differ only in this step.
"""

import argparse
from dataclasses import replace
from unittest import mock

import torch
import torchvision
from torchvision.transforms import ToPILImage

import contreason
from contreason.concepts.buffer import Reservoir
from contreason.report.text import mean_and_spread, table


def replayed_bytes():
    """What the installed torchvision makes of each byte that was stored as a float."""
    return torch.tensor([*ToPILImage()(torch.arange(256.0)[None]).tobytes()], dtype=torch.uint8)


def run(strategy, seed, preset, pixels):
    intact = Reservoir.sample

    def sample(*arguments):
        examples, outputs = intact(*arguments)
        return replace(examples, inputs=pixels[examples.inputs.long()]), outputs

    with mock.patch.object(Reservoir, "sample", sample):
        metrics = contreason.run_task("mnadd-seq", strategy, seed=seed, preset=preset).metrics
    return 100 * metrics["class_il_labels"], 100 * metrics["class_il_concepts"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=["fast", "plain", "paper"], default="fast")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    arms = {"intact": torch.arange(256).byte(), "rescaled twice": replayed_bytes()}
    wraps = arms["rescaled twice"].tolist() == [(256 - x) % 256 for x in range(256)]
    print(f"torchvision {torchvision.__version__} replays x as (256 - x) mod 256: {wraps}")
    rows = [["strategy", "replayed pixels", "labels", "concepts"]]
    for strategy in ("cool", "er"):
        for arm, pixels in arms.items():
            found = []
            for seed in range(options.seeds):
                found.append(run(strategy, seed, options.preset, pixels))
                print(f"{strategy}, {arm}, seed {seed}: {found[-1][0]:.1f}", flush=True)
            rows.append([strategy, arm, *(mean_and_spread(c, 1) for c in zip(*found, strict=True))])
    print(table(rows))


if __name__ == "__main__":
    main()
