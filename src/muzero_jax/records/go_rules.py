"""Checks recorded Go moves. It stops at a chain's first liberty, where sgfmill walks all of it."""

import functools

from muzero_jax.records.go_sheet import GoSheet


def first_foul(start: GoSheet, actions: list[int]) -> tuple[int, str] | None:
    """Finds an occupied point, suicide or the retaking of a ko, but not a longer cycle."""
    around = _neighbours(start.size)
    board = [0] * len(around) if start.start is None else start.start.stones.tolist()
    sign, ko = 1 if start.white_first else -1, None
    for ply, point in enumerate(actions):
        sign, forbidden, ko = -sign, ko, None
        if point == len(board):
            continue
        if board[point]:
            return ply, "is on an occupied point"
        if point == forbidden:
            return ply, "retakes a ko at once"
        board[point], taken, beside = sign, [], [board[x] for x in around[point]]
        for other in around[point]:
            if board[other] == -sign:
                for stone in _chain_if_dead(board, around, other):
                    board[stone] = 0
                    taken.append(stone)
        if 0 in beside:
            continue
        if len(taken) == 1 and sign not in beside:
            ko = taken[0]
        if not taken and _chain_if_dead(board, around, point):
            return ply, "is suicide"
    return None


def _chain_if_dead(board: list[int], around: list[list[int]], point: int) -> list[int]:
    chain, sign = [point], board[point]
    for stone in chain:
        for other in around[stone]:
            if not board[other]:
                return []
            if board[other] == sign and other not in chain:
                chain.append(other)
    return chain


@functools.cache
def _neighbours(size: int) -> list[list[int]]:
    return [
        [
            r * size + c
            for r, c in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
            if 0 <= r < size and 0 <= c < size
        ]
        for row in range(size)
        for column in range(size)
    ]
