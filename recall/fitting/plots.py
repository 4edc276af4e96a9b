"""An evaluation's reliability and risk-coverage plots, each as a self-contained SVG."""

import re
from html import escape

from attestmem.recall.fitting.evaluation import Evaluation

_LEFT, _TOP, _SIDE = 64, 56, 340
_WIDTH, _HEIGHT = _LEFT + _SIDE + 28, _TOP + _SIDE + 56
_LINE, _MARK, _FAINT = "#1f5fa8", "#b3400e", "#999"
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def reliability(evaluation: Evaluation, title: str = "Reliability") -> str:
    """Confidence against the share that was answerable, with intervals. On the diagonal, it is true."""
    bins = evaluation.reliability
    marks = [_line([(0, 0), (1, 1)], _FAINT, 'stroke-dasharray="5 4"')]
    marks += [
        _line([(b.confidence, b.answerable.low), (b.confidence, b.answerable.high)], _FAINT) for b in bins
    ]
    marks.append(_line([(b.confidence, b.answerable.value) for b in bins], _LINE, 'stroke-width="2"'))
    marks += [
        _dot(b.confidence, b.answerable.value, _LINE, f"{b.answerable.questions} questions") for b in bins
    ]
    error = evaluation.calibration_error
    note = f"{len(evaluation.trials):,} questions" + (
        f", calibration error {error.value:.3f}" if error else ""
    )
    return _chart(title, note, "Confidence", "Share that is answerable", marks)


def risk_coverage(evaluation: Evaluation, title: str = "Risk and coverage") -> str:
    """What each threshold would answer, against the share of those answers that is unsupported."""
    marks = [_line([(p.coverage, p.risk) for p in evaluation.risk_coverage], _LINE, 'stroke-width="2"')]
    answered = [each for each in evaluation.trials if each.outcome == "found"]
    note = "No question was answered"
    if answered:
        coverage = len(answered) / len(evaluation.trials)
        risk = sum(not each.answerable for each in answered) / len(answered)
        note = f"The threshold in force answers {coverage:.0%}, and {risk:.1%} of those are unsupported"
        marks.append(_dot(coverage, risk, _MARK, "The threshold in force"))
    return _chart(title, note, "Share of questions answered", "Share of answers that is unsupported", marks)


def _at(x: float, y: float) -> tuple[float, float]:
    return round(_LEFT + x * _SIDE, 1), round(_TOP + (1 - y) * _SIDE, 1)


def _plain(text: str) -> str:
    return escape(_NOT_XML.sub(" ", text))


def _line(points: list[tuple[float, float]], colour: str, style: str = "") -> str:
    path = " ".join("{},{}".format(*_at(*point)) for point in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>'


def _dot(x: float, y: float, colour: str, label: str) -> str:
    left, top = _at(x, y)
    return f'<circle cx="{left}" cy="{top}" r="4.5" fill="{colour}"><title>{_plain(label)}</title></circle>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{_plain(text)}</text>'


def _chart(title: str, note: str, across: str, up: str, marks: list[str]) -> str:
    frame = []
    for step in (n / 5 for n in range(6)):
        frame += [_line([(step, 0), (step, 1)], "#e4e4e4"), _line([(0, step), (1, step)], "#e4e4e4")]
        frame.append(_text(_at(step, 0)[0], _TOP + _SIDE + 18, f"{step:.1f}"))
        frame.append(_text(_LEFT - 18, _at(0, step)[1] + 4, f"{step:.1f}"))
    middle, halfway = _at(0.5, 0.5)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" role="img" '
            f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="12" text-anchor="middle">',
            f"<title>{_plain(title)}</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            _text(_WIDTH / 2, 22, title, 'font-size="15" font-weight="bold"'),
            _text(_WIDTH / 2, 41, note, 'font-size="11"'),
            _text(middle, _HEIGHT - 14, across),
            _text(-halfway, 20, up, 'transform="rotate(-90)"'),
            *frame,
            *marks,
            "</svg>\n",
        ]
    )
