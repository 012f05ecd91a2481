from collections.abc import Callable
from enum import IntEnum
from typing import Any, final

import numpy as np

PANEL_ROWS: int
HAS_BYTE_CODES: bool
VECTOR_LANES: int
WIDEST_CODED_ROW: int
