"""A saved page computes some answers again in TypeScript. Both sides get the same questions."""

import base64
import json
import random
import subprocess
from pathlib import Path

import pytest

import npulens as nl
from npulens import wire
from npulens.views.core.groupings import NAMES
from npulens.views.core.level_of_detail import MAX_MARKS
from npulens.views.core.session import PROFILE_QUESTIONS
from tests.traces import launch, load_events, span

ODD_NAMES = [
    *("aten::mul", "aten::mul_", "MulBackward0", "hcom_allReduce__12_0", "a-b", "a.b", "x{2}", ""),
    *("前向 传播", "µs", "Größe", "ΣΑΣ", "ſ", "K", "٣", "a\nb", "a\rb", "a\u00a0b", "😀 go"),  # noqa: RUF001
    *("void f<4, T>(int*)", "[z]", "back\\slash", "a&&b", "É", "é"),
]
# A page must run all of these.
USUAL_PATTERNS = [
    *(r"^aten::(mul|add)_?$", r"\w+Backward\d", r"^\w+$", r"\bmul\b", r"\<前向\>", r"\d$", r"a\sb"),
    *(r"(?i)MUL", r"(?-i)Mul", r"(?P<op>mul)", r"[[:upper:]]{3}", r"\Aa.b\z", r"\p{Han}", r"^\pL$"),
    *(r"[a-z-_]\d", r"[^\W_]{12,}", r"[]z]\]", r"x\{2}", r"aten\:\:", r"^. go", r"mul_++", "σας"),
]
PATTERN_PIECES = r"""
    a b mul 0 _ - : , é 前 k . ^ $ | ( ) (?: (?i) (?-i) (?s) (?= (?<n> [ [^ ] * + ?
    { } {2} {1,} {,2} {2,1} a-z && ~~ [:alpha:] [:^digit:] [a-c] (a|_) \ \1 \. \- \e
    \w \W \d \D \s \S \b \B \A \z \Z \< \> \n \x61 \u{b5} \pL \P{Lu} \p{Greek}
"""
STRUCTURE = ("id", "category", "selfNs", "parent", "child", "previous", "next", "kernelCount")


class Inexact(float):
    """The two sides add up fractions in different orders."""

    def __eq__(self, other):
        return other == pytest.approx(float(self), rel=1e-12)

    __hash__ = float.__hash__


def odd_profile():
    """Ties, slices of no length, nested namesakes, and calls and kernels that cross steps."""
    draw = random.Random(1)
    events = [span(f"ProfilerStep#{n}", 1000 * n, 1000, tid=2) for n in range(3)]
    for at in range(0, 3100, 31):
        name = ODD_NAMES[at // 31 % len(ODD_NAMES)]
        events += [
            span(name, at, draw.choice([20, 30, 30.001])),
            span(draw.choice([name, "aten::mul"]), at + 2, draw.choice([0, 0.001, 0.002, 9])),
            span(f"nn.Module: Block_{at % 2}", at, 31, cat="python_function"),
            *launch(at + 1, at + 12, at + 150, draw.choice([1, 1, 25]), name=name),
        ]
    return load_events(events)


def generated_questions(session, draw):
    profile = session.profile
    count, end_ns = profile.slices.height, profile.duration_ns
    edges = profile.slices["start_ns"].append(profile.slices["start_ns"] + profile.slices["dur_ns"])

    def span_ns():
        """Often on the very edge of a slice."""
        ends = {draw.choice(edges) + draw.choice([0, 0, 1, -1]) for _ in range(2)}
        return min(ends), max(ends) + (len(ends) == 1)

    def block():
        start_ns, stop_ns = span_ns()
        rows = draw.sample(range(session.data.rows.row_counts.sum()), 3)
        return {
            "start_ns": start_ns + draw.choice([0, 0.5]),
            "end_ns": stop_ns + draw.choice([0, 0.5]),
            "resolution_ns": (stop_ns - start_ns) / draw.choice([7, 100, 1000]),
            "rows": rows,
        }

    steps = [
        (start, start + dur, True) for start, dur in profile.steps["start_ns", "dur_ns"].rows()
    ]
    for grouping in NAMES:
        spans = [(0, end_ns + 1, False), *steps[:2], *((*span_ns(), False) for _ in range(3))]
        codes = session.data.groupings[grouping].members["code"]
        for each in spans:
            scope = dict(zip(("startNs", "endNs", "isStep"), each, strict=True))
            request = {"grouping": grouping, "scope": scope}
            yield ("flame" if grouping.startswith("flame") else "table"), request
            if len(codes):
                query = {"kind": "group", "codes": draw.choices(codes, k=3), **request}
                yield "hit", {"query": query, "position": None, "from_ns": draw.choice(edges)}
                if not grouping.startswith("flame"):
                    yield "histogram", request | {"code": draw.choice(codes)}
        for _ in range(4):
            yield "code", {"grouping": grouping, "id": draw.randrange(count)}
    for _ in range(20):
        name = draw.choice(profile.slices["name"])
        query = {"kind": "text", "text": name[draw.randrange(3) :].swapcase()}
        position = draw.choice([None, -1, draw.randrange(count)])
        yield "hit", {"query": query, "position": position, "from_ns": draw.choice(edges) + 0.5}
        yield "hits", block() | {"query": query}
        yield "block", block()
        yield "merged", block() | {"rows": None, "max_marks": draw.choice([5, 60, 300])}
    for _ in range(5):
        for question in ("details", "bare_details", "extent", "metrics"):
            yield question, {"slices": draw.sample(range(count), 10)}
        yield "metrics", dict(zip(("start_ns", "end_ns"), span_ns(), strict=True))
    yield "metrics", {}


def regex_questions(draw):
    pieces = PATTERN_PIECES.split()
    generated = ["".join(draw.choices(pieces, k=draw.randint(1, 5))) for _ in range(150)]
    for text in USUAL_PATTERNS + generated:
        query = {"kind": "regex", "text": text}
        yield "hit", {"query": query, "position": draw.randrange(1000), "from_ns": 0}


def comparable(question, answer):
    """Without what a page may do differently: the words of an error, and spare `places`."""
    if question == "hit":
        return answer | {"error": "error" in answer}
    if question == "merged":
        return answer["resolutionNs"], answer["marks"]
    if question in ("block", "hits"):
        return {key: value for key, value in answer.items() if key != "query"}
    if question.endswith("details"):
        places = dict(zip(answer["places"]["id"], rows_of(answer["places"]), strict=True))
        kept = STRUCTURE if question == "bare_details" else None
        return [
            ({key: record[key] for key in kept or record}, places[record["id"]])
            for record in answer["records"]
        ]
    return answer


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.fixture(scope="module")
def harness():
    source = Path(__file__).with_name("conformance.ts")
    esbuild = source.parents[2] / "node_modules/.bin/esbuild"
    command = [esbuild, source, "--bundle", "--loader:.css=empty", "--log-level=error"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_every_question_that_a_page_computes_is_compared():
    session = nl.Timeline(odd_profile())._source
    asked = {question for question, _ in generated_questions(session, random.Random(0))}
    computed = {name for name, each in PROFILE_QUESTIONS.by_name.items() if each.computed_in_page}
    # A page draws counters from one recorded overview, whatever is asked.
    assert computed - asked == {"counters"}


@pytest.mark.parametrize("name", ["odd", "synthetic_ascend", "llama_cpu"])
def test_a_page_answers_as_python_does(name, harness, open_saved, tmp_path):
    view = nl.Timeline(odd_profile() if name == "odd" else nl.sample(name))
    session, draw = view._source, random.Random(name)
    answers = session.answers()
    answers |= {"merged": session.data.rows.block, "bare_details": answers["details"]}
    questions = [
        *generated_questions(session, draw),
        *(regex_questions(draw) if name == "odd" else []),
    ]
    cases = [
        [
            question,
            *(
                base64.b64encode(wire.encode(each)).decode()
                for each in (args, answers[question](**args))
            ),
        ]
        for question, args in questions
    ]
    page = open_saved(view.save(tmp_path / "page.html"))
    page.add_script_tag(content=harness)
    assert page.evaluate("conformance.MOST_MARKS") == MAX_MARKS
    text = page.evaluate("(cases) => conformance.compare(cases)", cases)
    pairs = json.loads(text, parse_float=lambda digits: Inexact(digits))
    differing = []
    for (question, args), (in_page, in_python) in zip(questions, pairs, strict=True):
        is_refused = question == "hit" and "needs the notebook" in in_page.get("error", "")
        if is_refused and args["query"]["text"] not in USUAL_PATTERNS:
            continue
        if comparable(question, in_page) != comparable(question, in_python):
            differing.append((question, args, in_page, in_python))
    assert not differing, differing[0]


def test_a_pattern_that_would_hang_the_page_is_stopped(open_saved, tmp_path):
    profile = load_events([span("a" * 80, 0, 10)])
    page = open_saved(nl.Timeline(profile).save(tmp_path / "page.html"))
    page.get_by_role("button", name="Regular expression").click()
    page.get_by_label("Search slices").fill(r"(\w+)+\d")
    page.get_by_text("too slow here").wait_for()
