"""Arithmetic on other parameters, and where=."""

import pytest

import workbench as wb
from workbench import specs
from workbench.specs.notation import expand, parse, render


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("f(p=2*n, n=each(5, 7))", ["f(p=10, n=5)", "f(p=14, n=7)"]),
        ("f(n=8, p=each(n, n/2, 3))", ["f(n=8, p=8)", "f(n=8, p=4)", "f(n=8, p=3)"]),
        ("f(n=8, p=each(1, 2)*n)", ["f(n=8, p=8)", "f(n=8, p=16)"]),
        ("f(n=30, p=2*n, b=g(0.1*n, c=[p//7, -n]))", ["f(n=30, p=60, b=g(3, c=[8, -30]))"]),
        ("f(n=30, b=repeat(1, ceil(0.1*n)))", ["f(n=30, b=repeat(1, 3))"]),
        ("f(a=1 - 0.9, b=1/3, c=3*b, d=round(2.5))", [f"f(a=0.1, b={1 / 3}, c=1, d=3)"]),
        ("f(a=max(2, sqrt(9))**2 + log(exp(1)), b=(-2)**2)", ["f(a=10, b=4)"]),
        ("f(n=1, b=g(n=2, p=3*n), c=5*n)", ["f(n=1, b=g(n=2, p=6), c=5)"]),
        ("f(g(n=10, p=2*n), share=1/p)", ["f(g(n=10, p=20), share=0.05)"]),
        ("f(n=each(1, 2, 3), b=g(k=2), where=n < k or n == 3)", ["f(n=1, b=g(k=2))", "f(n=3, b=g(k=2))"]),
        ("f(n=each(0, 2), p=4/n, where=n > 0)", ["f(n=2, p=2)"]),
        ("f(loss=quantile, quantile=0.5, noise=t, where=here, link=log)", None),
        ("max(3)", None),
    ],
)
def test_expansion(spec, expected):
    tree = parse(spec)
    assert list(map(render, expand(tree))) == (expected or [spec])
    assert parse(render(tree)) == tree


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("linear(p=2*n)", "needs n=NUMBER"),
        ("linear(n=2*p, p=n+1)", "circle"),
        ("linear(n=9, p=9**9**9**9)", "no finite number"),
        (f"linear(p={'9' * 400}*2)", "no finite number"),
        ("linear(n=9, p=n/0)", "9 / 0 gives no finite"),
        ("linear(sigma=(-1)**0.5)", "no finite number"),
        ("linear(sigma=sqrt(1, 2))", "no finite number"),
        ("linear(n=10, p=n/3)", "whole number"),
        ("linear(n=10, p=n^2)", r"write \*\*"),
        ("linear(beta=[1]*9)", "not a number"),
        ("linear(n=10, p='n'*9)", "not a number"),
        ("linear(n=10, p=n > 2)", "condition"),
        ("linear(n=10, where=n > 20)", "no combination"),
        ("linear(a=f(k=1), b=f(k=2), p=2*k)", "several calls"),
        ("linear(n=10, beta=repeat(1, n**9))", "2,000,000 values"),
        ("table(data/file)", "quotes"),
    ],
    ids=lambda value: value[:40],
)
def test_mistakes(spec, message):
    with pytest.raises(wb.UsageError, match=message) as refusal:
        specs.resolve("generator", spec)
    assert len(str(refusal.value)) < 500


def test_a_chain_of_names_is_computed_once():
    chain = ", ".join(f"a{i + 1}=a{i}+a{i}+a{i}+a{i}" for i in range(18))
    [tree] = expand(parse(f"f({chain}, a0=1)"))
    assert dict(tree.keywords)["a18"] == 4**18


def test_a_computed_scenario_is_the_one_written_out():
    computed, plain = (specs.resolve("generator", f"linear(n=30, p={p})") for p in ("2*n", "60"))
    assert computed == plain
