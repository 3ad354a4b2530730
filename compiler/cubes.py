"""A cube variable by variable, at a cost that follows the cube's size more than the space's."""

from hedge.compiler.space import Cube, Space


def restrictions(space: Space, cube: Cube) -> dict[int, list[int]]:
    """Return, for each variable that `cube` restricts, the indices of the values that it allows."""
    mask, found = space.cube(cube), []
    while mask:
        variable = space.owner.item(mask.bit_length() - 1)
        first, size = space.start.item(variable), space.sizes.item(variable)
        excluded = mask >> first
        mask ^= excluded << first
        found.append((variable, [value for value in range(size) if not excluded >> value & 1]))
    return dict(reversed(found))
