"""A folder whose two classes differ in length by a factor of 60 or more."""

import numpy as np

from tests.helpers import write_folder

RATE = 4


def write_two_speeds(root, short=2.0, long=120.0, count=10, duration=420):
    random, rows, names = np.random.default_rng(0), ["video,start,end,label"], []
    (root / "features").mkdir(parents=True)
    for number in range(count):
        start = random.uniform(10, duration - 1.3 * long - 10)
        segments = [(start, start + long * random.uniform(0.8, 1.2), "long")]
        # Short actions happen before, during and after the long one.
        starts = np.arange(5, duration - 20, 40) + random.uniform(0, 15, 1)
        segments += [(at, at + short * random.uniform(0.8, 1.2), "short") for at in starts]
        times = (np.arange(duration * RATE) + 0.5) / RATE
        features = random.normal(0, 0.5, (len(times), 8)).astype(np.float32)
        for first, last, label in segments:
            features[np.ix_((times > first) & (times < last), np.arange(4) + 4 * (label == "long"))] += 1.5
            rows.append(f"v{number},{first:.2f},{last:.2f},{label}")
        np.save(root / f"features/v{number}.npy", features)
        names.append(f"v{number},{'test' if number < 3 else 'train'},{duration}")
    return write_folder(root, "\n".join(rows), "\n".join(["video,subset,duration", *names]))
