"""python train.py model=bmn data=folder data.root=DIR: the same as `tallib train`."""

import sys

from tallib.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
