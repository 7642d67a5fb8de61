"""Imported by each worker of the rig."""

import os
from pathlib import Path

from tests.faults import wiretap

wiretap.attach(Path(os.environ["FAULTS_FOLDER"]), setattr)
wiretap.switch_off(os.environ.get("FAULTS_WITHOUT", ""))
