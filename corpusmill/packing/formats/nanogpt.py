"""nanoGPT: token ids and nothing else."""

from corpusmill.packing.formats.base import TokenFormat

FORMAT = TokenFormat()
