import sys
from pathlib import Path

# `training` is not installed with the package.
sys.path.append(str(Path(__file__).parents[2]))
