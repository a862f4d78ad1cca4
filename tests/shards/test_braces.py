import pytest

from fancypca_cli.shards.braces import brace_patterns


@pytest.mark.parametrize(
    ("form", "numbers", "expected"),
    [
        ("train-{:04}", range(10), "train-{0000..0009}"),
        ("2017/a-{:02}-of-12", range(12), "2017/a-{00..11}-of-12"),
        ("{}", range(12), "{0..11}"),
        ("{:02}", [1, 2, 3, 5, 99, 100], "{{01..03},05,99,100}"),
        ("a{{b}}", [0], r"a\{b\}"),
    ],
)
def test_copies_in_one_pattern(form, numbers, expected):
    names = [f"{form.format(number)}_pca{copy}.tar" for number in numbers for copy in (1, 2, 3)]
    assert brace_patterns(names) == [f"{expected}_pca{{1..3}}.tar"]
