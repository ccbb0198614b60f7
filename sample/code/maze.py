"""Find the length of the shortest walk through a maze drawn in text."""

from collections import deque

Cell = tuple[int, int]


def shortest_walk(rows: list[str], start: Cell, goal: Cell) -> int | None:
    """Search breadth first, so the first visit to a cell is the quickest."""
    floor = {(y, x) for y, row in enumerate(rows) for x, c in enumerate(row) if c != "#"}
    steps = {start: 0}
    queue = deque([start])
    while queue:
        y, x = cell = queue.popleft()
        if cell == goal:
            return steps[cell]
        for neighbour in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if neighbour in floor and neighbour not in steps:
                steps[neighbour] = steps[cell] + 1
                queue.append(neighbour)
    return None


if __name__ == "__main__":
    print(shortest_walk(["..#.", ".##.", "...."], start=(0, 0), goal=(0, 3)))
