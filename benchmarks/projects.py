"""Projects on the real data, for the benchmarks."""

import json
import os
import sys
from pathlib import Path

AUDIOGRAMS = ["N1", "N2", "N3", "N4", "N5", "N6", "N7", "S1", "S2", "S3"]


def data():
    if "STAPES_DATA" not in os.environ:
        sys.exit("This benchmark needs real data: set STAPES_DATA to its folder.")
    return Path(os.environ["STAPES_DATA"]).resolve()


def measured_project(folder, listener, more="", max_output_db_spl=105, optimize="speed"):
    """A standard audiogram with eight measured paths. `more` continues the [feedback] section."""
    audiograms, paths = (
        json.dumps(str(data() / name))
        for name in ("audiograms/bisgaard2010.csv", "feedback/openmha/maH_16k.csv")
    )
    (folder / "stapes.toml").write_text(f"""
[device]
input_full_scale_db_spl = 115
output_full_scale_db_spl = 115
max_output_db_spl = {max_output_db_spl}
optimize = "{optimize}"
[fitting]
audiogram = {audiograms}
listener = "{listener}"
[feedback]
paths = [{{file = {paths}, columns = [1, 3, 5, 7, 9, 11, 13, 15]}}]
delay_samples = 32
{more}
""")
    return folder
