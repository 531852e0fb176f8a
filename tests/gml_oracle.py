"""The paper's loop in plain Python: at each step, rank every variable and infer the top k anew.

The tests hold the compiled core to it, and the benchmark times it.
"""

import itertools
import math
from functools import cache

from scipy.special import stdtr

_MASK = 2**64 - 1


def sigmoid(x):
    return 1 / (1 + math.exp(-max(x, -700)))


def entropy_order(log_odds):
    """Sort as entropy does, without its rounding to 0."""
    return -abs(log_odds)


def confidence(row, x):
    _, _, count, mean, squares, deviation = row
    if count < 3:
        return 0.5
    error = deviation * math.sqrt(1 + 1 / count + ((x - mean) ** 2 / squares if squares else 0))
    return float(stdtr(count - 2, 2 / max(error, 1e-9)))  # (1 + c) / 2, for a two-sided c.


def uniforms(state):
    while True:
        state = state + 0x9E3779B97F4A7C15 & _MASK
        z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & _MASK
        yield ((z ^ z >> 31) >> 11) / 2**53


class Oracle:
    def __init__(self, graph, parameters):
        rows = parameters.table.tolist()

        @cache
        def weighed(factor, x):
            theta = confidence(rows[factor], x)
            return theta, theta * (rows[factor][0] * x - rows[factor][1])

        self.labels = {v: label for v, label in enumerate(graph.labels.tolist()) if label >= 0}
        self.unknown = [v for v in range(len(graph.labels)) if v not in self.labels]
        self.expected = graph.expected.tolist()
        self.factors = [
            ((v,), *weighed(factor, x))
            for v, features in enumerate(graph.features.tolist())
            for factor, x in enumerate(features)
            if not math.isnan(x)
        ]
        links = graph.links.tolist(), graph.link_kinds.tolist(), graph.link_features.tolist()
        for ends, kind, x in zip(*links, strict=True):
            self.factors.append((tuple(ends), *weighed(graph.features.shape[1] + kind, x)))
        weight = graph.triangle_weight
        self.factors += [(tuple(t), sigmoid(weight), weight) for t in graph.triangles.tolist()]
        self.around = {v: [] for v in self.unknown}
        for factor in self.factors:
            for v in factor[0]:
                self.around.get(v, []).append(factor)

    def energy(self, factors, state):
        """Return the logarithm of the factors' product."""
        total = 0
        for ends, _, weight in factors:
            values = [state[v] if v in state else self.labels[v] for v in ends]
            if len(ends) == 1:
                total += weight * values[0]
            elif len(ends) == 2:
                granted = values[0] * self.expected[ends[1]] + values[1] * self.expected[ends[0]]
                total += weight * ((values[0] == values[1]) - granted)
            else:
                total -= weight * (sum(values) == 2)
        return total

    def within(self, v, members):
        return [f for f in self.around[v] if all(u in members or u in self.labels for u in f[0])]

    def conditional(self, v, state):
        own = self.within(v, state)
        return self.energy(own, state | {v: 1}) - self.energy(own, state | {v: 0})

    def support(self, v):
        """Return how much Dempster's rule leaves in doubt. Less is more support."""
        return math.prod(max(1 - theta, 1e-9) for _, theta, _ in self.within(v, [v]))

    def exact(self, members):
        """Return the first member's log-odds, by summing over all their states."""
        factors = {id(f): f for v in members for f in self.within(v, members)}.values()
        sums = [0, 0]
        for values in itertools.product((0, 1), repeat=len(members)):
            sums[values[0]] += math.exp(
                self.energy(factors, dict(zip(members, values, strict=True)))
            )
        return math.log(sums[1] / sums[0])

    def infer(self, centre, schedule):
        around = (u for ends, _, _ in self.around[centre] for u in ends if u not in self.labels)
        members = list(dict.fromkeys([centre, *around]))
        if len(members) == 1 or 2 ** len(members) <= schedule.sweeps * len(members):
            return self.exact(members)
        state = {v: int(self.conditional(v, {v: 0}) >= 0) for v in members}
        numbers, sums = uniforms(schedule.seed << 32 | centre), [0, 0]
        for sweep, v in itertools.product(range(schedule.sweeps), members):
            log_odds = self.conditional(v, state)
            state[v] = int(next(numbers) < sigmoid(log_odds))
            if v == centre and sweep >= schedule.sweeps // 5:
                sums = [sums[0] + sigmoid(-log_odds), sums[1] + sigmoid(log_odds)]
        return math.log(sums[1] / sums[0])

    def step(self, schedule):
        """Label one variable, and return it with its log-odds."""
        supported = sorted(self.unknown, key=lambda v: (self.support(v), v))[: schedule.top_m]
        supported.sort(key=lambda v: (entropy_order(self.conditional(v, {v: 0})), v))
        inferred = {v: self.infer(v, schedule) for v in supported[: schedule.top_k]}
        easiest = min(inferred, key=lambda v: (entropy_order(inferred[v]), v))
        self.settle(easiest, inferred[easiest])
        return easiest, inferred[easiest]

    def settle(self, v, log_odds):
        self.labels[v] = int(log_odds >= 0)
        self.unknown.remove(v)
