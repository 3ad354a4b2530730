"""The lazy engine's tighter bounds, repairs and folding, against brute force."""

import math

import numba
import numpy as np
import pytest
from toys import RandomNetwork, everything

from hedge import Budget, BudgetExceeded, Hedge
from hedge.benchmarks.streams import labelled, planted, planted_dnf
from hedge.classes import KDNF, Clauses, Features, KTermDNF, Monomials, at_most
from hedge.compiler.lazy import arithmetic
from hedge.compiler.lazy.nodes import bound_node
from hedge.compiler.lazy.tree import SUMMED, fold_cold_branches
from hedge.testing import BruteForce, check_class, check_frequencies, check_learner

NUMERIC = Features.infer({"n": [1, 2, 3, 4], "b": list("ynny")}, cuts=2)
TIGHT = [
    Monomials(8),
    Monomials([3, 2, 4, 2, 3], prior="short"),
    Clauses([2, 2, 2, 4, 4]),
    Clauses([4, 4, 4]),
    Clauses([4, 4, 4], prior="short"),
    Clauses([4, 4, 4, 4], max_literals=4),
    KDNF([2, 3], 2),
    KDNF([2, 3], 2, prior="short"),
    KDNF(4, 2, max_terms=3),
    KTermDNF(4, 2, max_literals=4),
    KTermDNF(3, 3, max_literals=4, prior="short"),
    KTermDNF(2, 4, max_literals=5),
]


@pytest.mark.parametrize(
    "cls",
    [
        KDNF(2, 2),
        KDNF(2, 2, prior="short"),
        KDNF(3, 3, max_terms=2),
        KDNF(NUMERIC, 2, max_terms=2, prior="short"),
        KTermDNF(3, 2),
        KTermDNF(2, 3, prior="short"),
        KTermDNF(NUMERIC, 2, max_literals=3),
    ],
    ids=repr,
)
def test_dnf_classes(cls):
    assert {"lazy", "diagram", "bdd", "ddnnf"} <= set(
        check_class(cls, cls if cls.max_length else everything(cls))
    )


def tight_game(cls, seed, rounds, fold=False, restriction=None):
    """A learner whose tree uses all of the tighter bounds, and the truth."""
    rng, truth = np.random.default_rng(seed), BruteForce(cls, cls)
    learner = Hedge(cls, 1.3, seed, engine="lazy")
    if restriction:
        learner.restrict(at_most(2, restriction))
        names = [variable.name for variable in cls.variables]
        truth.alive = np.array(
            [sum(v[names.index(n)] is not None for n in restriction) <= 2 for v in truth.values]
        )
    learner.sample()
    engine = learner._solver._engines["lazy", 0].tree
    for _ in range(rounds):
        engine._tree.state["failures"] = 10  # As when trials pile up: the dear bounds are used.
        instance, weight = cls.random_instance(rng), rng.choice([1, 1, 0.5])
        learner.update(*instance, weight=weight)
        truth.update(instance, weight)
        learner.sample(5)
        if fold:
            fold_cold_branches(engine._tree)
    return learner, engine, truth, instance


def check_every_bound(engine, truth, rate):
    """Return how many bounds are on sums; each must be at least its branch's true weight."""
    tree, moves, cls = engine._tree, engine._moves, truth.cls
    chances, log_total = truth.weigh(rate)
    made = [
        set(moves.column_of[cls.space.literals(cls.assignment(h))].tolist())
        for h in truth.hypotheses
    ]
    made = [{move for move in own if move < moves.root["stop"][0]} for own in made]
    pending, summed = [(0, set(), np.flatnonzero(truth.alive))], 0
    while pending:
        index, path, members = pending.pop()
        first, size = tree.nodes[index][["first", "size"]]
        tail = tree.move[first : first + size].tolist()
        branches = {}
        for member in members:
            place = min(map(tail.index, made[member] - path), default=size - 1)
            branches.setdefault(place, []).append(member)
        for place, inside in branches.items():
            weight = np.log(chances[inside].sum()) + log_total + rate * truth.offset
            assert weight <= tree.bound[first + place] + 1e-9
            summed += tree.child[first + place] <= SUMMED
            if tree.child[first + place] > 0:
                pending.append((tree.child[first + place], path | {tail[place]}, inside))
    return summed


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize("cls", TIGHT, ids=repr)
def test_tight_bounds_hold_and_draws_stay_exact(cls, fold):
    learner, engine, truth, instance = tight_game(cls, 1, 22, fold)
    truth.offset = 0
    assert check_every_bound(engine, truth, learner.rate) > 0
    check_learner(learner, truth, instance)


@pytest.mark.parametrize("seed", range(30))
def test_tight_bounds_on_random_networks(seed):
    learner, engine, truth, instance = tight_game(RandomNetwork(seed), seed, 15, seed % 2)
    truth.offset = learner.network.offset
    check_every_bound(engine, truth, learner.rate)
    check_learner(learner, truth, instance)


def test_draws_that_wait_for_repairs_are_exact():
    """Stubs are given their exact weight as a bound, which no simple expansion can match."""
    cls, (X, y) = Monomials(5), planted(5, 12, 0.3)
    truth, draws, repairs = BruteForce(cls, cls), [], 0
    for instance in zip(X, y, strict=True):
        truth.update(instance)
    chances, log_total = truth.weigh(1.0)
    literals = np.array([cls.space.literals(cls.assignment(h)) for h in truth.hypotheses])
    for seed in range(1500):
        learner = Hedge(cls, 1.0, seed, engine="lazy")
        learner.play(X[:-1], y[:-1])
        learner.update(X[-1], y[-1])
        learner.sample()
        engine = learner._solver._engines["lazy", 0].tree
        tree, left = engine._tree, np.ones(len(chances), bool)
        for slot in range(tree.nodes["size"][0] - 1):
            inside = left & (engine._moves.column_of[literals] == tree.move[slot]).any(axis=1)
            left &= ~inside
            tree.bound[slot], tree.child[slot] = (
                np.log(chances[inside].sum()) + log_total + 0.01,
                SUMMED,
            )
        root = slice(0, tree.nodes["size"][0])
        tree.weight[root] = np.exp(tree.bound[root] - tree.nodes["scale"][0])
        tree.nodes["total"][0] = tree.weight[root].sum()
        draws.append(cls.encode(learner.sample()))
        assert learner.sizes()["lazy"]["rises"] == 0
        repairs += learner.sizes()["lazy"]["repairs"]
    assert repairs > 500
    check_frequencies(draws, truth.values, chances)


def test_play_goes_on_in_little_memory():
    X, y = planted(30, 800, 0.5)
    roomy, tight = (
        Hedge(Monomials(30), seed=0, budget=Budget(m), engine="lazy") for m in (2**30, 2**22)
    )
    assert roomy.play(X, y).sizes.max() > tight.play(X, y).sizes.max()
    assert tight.sizes()["lazy"]["folds"] > 0 == tight.sizes()["lazy"]["rises"]
    assert tight.sizes()["lazy"]["bytes"] <= 2**22


def test_the_setting_that_a_budget_error_names_works():
    X, y = planted(50, 600, 0.5)
    with pytest.raises(BudgetExceeded, match=r"memory limit.*max_literals=2") as caught:
        Hedge(Monomials(50), seed=0, budget=Budget(2**20)).play(X, y)
    assert 0 < len(caught.value.trace.losses) < 600
    assert (
        len(Hedge(Monomials(50, max_literals=2), seed=0, budget=Budget(2**20)).play(X, y).losses)
        == 600
    )


@pytest.mark.parametrize(
    "cls", [Monomials([2, 3, 2, 4, 2, 2], prior="short"), KTermDNF(3, 2)], ids=repr
)
def test_the_bound_by_restrictions(cls):
    names = [variable.name for variable in cls.variables[1:]]
    learner, engine, truth, instance = tight_game(cls, 0, 12, restriction=names)
    truth.offset = 0
    assert check_every_bound(engine, truth, learner.rate) > 0
    check_learner(learner, truth, instance)


def test_folding_forgets_subtrees_that_were_already_cut_off():
    learner = Hedge(Monomials(12), 1.0, 0, engine="lazy")
    learner.play(*planted(12, 200, 0.4))
    tree = learner._solver._engines["lazy", 0].tree._tree
    slot = max(np.flatnonzero(tree.child[: tree.nodes["size"][0]] > 0), key=tree.bound.__getitem__)
    tree.child[slot] = SUMMED
    fold_cold_branches(tree)
    assert tree.child[slot] == SUMMED


@pytest.mark.parametrize(("most", "among"), [(2, 14), (0, 12), (1, 13)])
def test_restrictions_that_leave_little(most, among):
    cls, (X, y) = Monomials(14), planted(14, 20, 0.1)
    learner = Hedge(cls, 0.7, 0, engine="lazy")
    learner.restrict(at_most(most, [f"x{i + 1}" for i in range(among)]))
    learner.play(X, y)
    truth = BruteForce(cls, learner.compile("diagram"))
    assert len(truth.values) == 3 ** (14 - among) * sum(
        2**k * math.comb(among, k) for k in range(most + 1)
    )
    truth.log_prior[:] = 0
    for instance in zip(X, y, strict=True):
        truth.update(instance)
    check_learner(learner, truth, instance)
    check_learner(learner, truth, instance, {"x14": 1})


def test_a_planted_dnf_is_matched_among_2_to_the_800():
    (X, y), clean = planted_dnf(20, 2000, 0.05), planted_dnf(20, 2000, 0)[1]
    learner = Hedge(KDNF(20, 2, prior="short"), seed=0)
    learner.play(X, y)
    assert learner.sizes()["lazy"]["rises"] == 0
    assert learner.best()[1] <= (y != clean).sum()


@numba.njit(_nrt=False)
def bound_root(tree, columns, moves, scratch):
    bound_node(tree, columns, moves, scratch, tree.nodes[0], False)


def test_the_bound_by_pairs_holds_and_bites():
    """It is the one bound that depends on whether trials are piling up."""
    cls, (X, y) = Monomials(7), planted(7, 300, 0.5)
    truth, learner, totals = BruteForce(cls, cls), Hedge(cls, 0.5, 0, engine="lazy"), []
    for instance in zip(X, y, strict=True):
        truth.update(instance)
        learner.update(*instance)
    truth.offset = 0
    learner.sample()
    engine = learner._solver._engines["lazy", 0].tree
    tree, size = engine._tree, engine._tree.nodes["size"][0]
    for failures in (0, 10):
        tree.state["nodes"], tree.state["slots"], tree.state["failures"] = 1, size, failures
        tree.child[:size], tree.bound[:size] = 0, np.inf
        bound_root(tree, engine._columns, engine._moves, engine._scratch)
        check_every_bound(engine, truth, 0.5)
        totals.append(np.logaddexp.reduce(tree.bound[:size]))
    assert totals[1] < totals[0] - 1


def test_nodes_that_are_negligible_are_not_kept():
    learner = Hedge(Monomials(30), seed=0)
    learner.play(*planted(30, 300, 0.5))
    tree = learner._solver._engines["lazy", 0].tree._tree
    before, tree.state["nodes"] = tree.state["expansions"][0], 0
    learner.sample()
    assert tree.state["nodes"][0] < (tree.state["expansions"][0] - before) / 2


def test_a_branch_is_charged_whole():
    """Rows that the whole class gets wrong cost no expansion, though all weights sink."""
    cls, (X, y) = Monomials(16, monotone=True), planted(16, 400, 0.4)
    learner = Hedge(cls, 1.0, 0, engine="lazy")
    learner.play(X, y)
    learner.sample(200)
    before = learner.sizes()["lazy"]["trials"]
    learner.play(np.ones((40, 16), int), np.zeros(40, int))
    assert learner.sizes()["lazy"]["trials"] - before < 200


def callable_from_python(helper):
    return numba.njit(lambda value: helper(value))


def test_arithmetic_on_branches():
    x = np.concatenate([np.linspace(-699, 5, 999), -np.logspace(-18, 0, 99)])
    for function, truth, at, over in [
        (arithmetic.inline_exp, np.exp, x, 1e-15),
        (arithmetic.exp_above, np.exp, -abs(x), 0.07),
        (arithmetic.softplus_above, lambda t: np.logaddexp(0, t), x, 0.08),
        (arithmetic.log1p_above, np.log1p, np.exp(x), 3e-4),
    ]:
        ratios = np.array(list(map(callable_from_python(function), at))) / truth(at)
        assert 1 - 1e-12 < ratios.min() <= ratios.max() < 1 + over


def test_all_rows_of_tic_tac_toe_give_its_eight_lines(data):
    X, y = labelled(data / "tables/tic-tac-toe.csv")
    learner = Hedge(KDNF(Features.infer(X), 3, prior="short"), seed=0)
    for instance in zip(zip(*X.values(), strict=True), y, strict=True):
        learner.update(*instance)
    rule, loss = learner.best()
    assert (loss, len(rule.terms), str(rule).count("= x")) == (0, 8, 24)
    assert sum(drawn == rule for drawn in learner.sample(20)) >= 10
