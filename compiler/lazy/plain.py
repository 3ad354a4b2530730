"""Sure losses on plain constraints: ANDs and popcounts over the columns."""

import numpy as np

from hedge.compiler.jit import (
    ALL,
    NONE,
    Floats,
    Indices,
    Record,
    Word,
    Words,
    helper,
    popcount,
    subroutine,
)
from hedge.compiler.lazy.columns import Columns
from hedge.compiler.lazy.scratch import HARM, KEPT, PROMISE, RELIEF, THREAT, Scratch, clear

_FINISHED = 0  # A row of Scratch.bits.


@helper
def span_of(word: int, since: int, until: int) -> Word:
    """Return the bits of `word` that stand for the constraints from `since` up to `until`."""
    low, high = max(since - 64 * word, 0), min(until - 64 * word, 64)
    return (ALL << np.uint64(low)) & (ALL >> np.uint64(64 - high))


@helper
def killed(columns: Columns, plane: int, path: Indices) -> Word:
    """Return the cubes of a plane that a path kills."""
    dead, kills = columns.planes[plane].dead, columns.kills[plane]
    for index in range(len(path)):
        dead |= kills[path[index]]
    return dead


@helper
def _add_kills(kills: Words, live: Word, weight: float, out: Floats) -> None:
    for column in range(len(out) if live else 0):
        out[column] += weight * popcount(kills[column] & live)


@helper
def _add_spared(kills: Words, live: Word, weight: float, out: Floats) -> None:
    for column in range(len(out) if live else 0):
        out[column] += weight * popcount(~kills[column] & live)


@helper
def _mark_alive(columns: Columns, word: Record, span: Word, path: Indices) -> None:
    word.alive = NONE
    for plane in range(word.plane, word.plane_end):
        columns.planes[plane].live = span & ~killed(columns, plane, path)
        word.alive |= columns.planes[plane].live


@subroutine
def _survey_cubes(
    columns: Columns, scratch: Scratch, word: Record, width: int, relieve: bool
) -> None:
    """Note for each move the constraints whose last live cubes it kills, and weigh the others."""
    finished, floats = scratch.bits[_FINISHED, :width], scratch.floats
    for column in range(width):
        finished[column] = ALL
    for plane in range(word.plane, word.plane_end):
        kills, live = columns.kills[plane], columns.planes[plane].live
        for column in range(width if live else 0):
            finished[column] &= kills[column] | ~live
        for position in range(word.layer, word.layer_end if relieve else 0):
            layer = columns.layers[position]
            _add_kills(kills, layer.outside & live, layer.weight, floats[THREAT, :width])
            _add_kills(kills, layer.inside & live, layer.weight, floats[PROMISE, :width])


@subroutine
def survey(
    columns: Columns,
    scratch: Scratch,
    path: Indices,
    since: int,
    n_moves: int,
    relieve: bool,
    final: bool,
) -> tuple[float, float]:
    """Mark the live plain constraints from `since` on, and weigh each move's harm and relief.

    Return what the path pays for good, and what it pays unless moves bring relief.
    """
    width, floats, tally = (n_moves + 31) & ~31, scratch.floats, columns.tally[0]
    for row in range(HARM, PROMISE + 1 if relieve else HARM + 1):
        clear(floats[row, :width])
    clear(floats[KEPT, : width * final])
    lost = owed = 0.0
    for index in range(since >> 6, (tally.size + 63) >> 6):
        word, span = columns.words[index], span_of(index, since, tally.size)
        _mark_alive(columns, word, span, path)
        alive, kills = word.alive, columns.kills[word.plane]
        if tally.wide and alive:
            _survey_cubes(columns, scratch, word, width, relieve)
            kills = scratch.bits[_FINISHED]
        for position in range(word.layer, word.layer_end):
            layer = columns.layers[position]
            if layer.outside | layer.inside:
                lost += layer.weight * popcount(layer.outside & span & ~alive)
                owed += layer.weight * popcount(layer.inside & alive)
            _add_kills(kills, layer.outside & alive, layer.weight, floats[HARM, :width])
            if relieve:
                _add_kills(kills, layer.inside & alive, layer.weight, floats[RELIEF, :width])
            if final:  # Counted directly: `owed` less the relief would round a light row away.
                _add_spared(kills, layer.inside & alive, layer.weight, floats[KEPT, :width])
    for move in range(width if relieve and tally.wide else 0):
        floats[PROMISE, move] = (floats[PROMISE, move] + floats[RELIEF, move]) / 2
    return lost, owed


@helper
def touches(floats: Floats, move: int) -> bool:
    """Return whether a move kills a live cube of a plain constraint."""
    return bool(
        floats[HARM, move] + floats[RELIEF, move] + floats[THREAT, move] + floats[PROMISE, move] > 0
    )


@helper
def _stuck_in_one(kills: Words, tail: Indices, stuck: Word, weight: float, loss: Floats) -> None:
    for branch in range(len(tail) - 1, -1, -1):
        stuck &= ~kills[tail[branch]]
        if not stuck:
            break
        loss[branch] += weight * popcount(stuck)


@helper
def _stuck_in_any(
    columns: Columns, word: Record, tail: Indices, layer: Record, loss: Floats
) -> None:
    for branch in range(len(tail) - 1, -1, -1):
        stuck = NONE
        for plane in range(word.plane, word.plane_end):
            columns.planes[plane].free &= ~columns.kills[plane, tail[branch]]
            stuck |= columns.planes[plane].free
        if not stuck:
            break
        loss[branch] += layer.weight * popcount(stuck)


@helper
def add_stuck(columns: Columns, tail: Indices, since: int, loss: Floats) -> None:
    """Charge each branch for the live cubes that pay inside and that it can no longer kill."""
    for index in range(since >> 6, (columns.tally[0].size + 63) >> 6):
        word = columns.words[index]
        for position in range(word.layer, word.layer_end):
            layer = columns.layers[position]
            if word.plane_end == word.plane + 1:
                stuck = layer.inside & word.alive
                _stuck_in_one(columns.kills[word.plane], tail, stuck, layer.weight, loss)
                continue
            for plane in range(word.plane, word.plane_end):
                columns.planes[plane].free = columns.planes[plane].live & layer.inside
            _stuck_in_any(columns, word, tail, layer, loss)


@helper
def first_flat(columns: Columns, tail: Indices, since: int, flat: int) -> int:
    """Return the first branch from `flat` on whose later moves kill no live cube."""
    for index in range(since >> 6, (columns.tally[0].size + 63) >> 6):
        for plane in range(columns.words[index].plane, columns.words[index].plane_end):
            kills, live = columns.kills[plane], columns.planes[plane].live
            for branch in range(len(tail) - 2 if live else flat, flat, -1):
                if kills[tail[branch]] & live:
                    flat = branch
                    break
    return flat
