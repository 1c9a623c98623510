"""Counter-based random numbers for compiled loops."""

from numpy import float32, int32, uint32

from riskhull.core.jit import njit


@njit(inline="always")
def hash_to_uniform(index: uint32, salt: uint32) -> float32:
    """Hash `index` into [0, 1). Unlike a stateful generator, this vectorizes."""
    x = uint32((index ^ salt) * uint32(0x9E3779B1))
    x = uint32(uint32(x ^ (x >> uint32(15))) * uint32(0x85EBCA6B))
    x = uint32(uint32(x ^ (x >> uint32(13))) * uint32(0xC2B2AE35))
    return float32(int32(x >> uint32(8))) * float32(2.0**-24)
