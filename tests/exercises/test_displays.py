"""Exercises where students meet them: a terminal and a saved page."""

import pytest

import tensorlab as tl
from tensorlab.course import exercises as ex
from tensorlab.course import syllabus
from tensorlab.course.exercises import check
from tests.shell.terminal import Terminal


def page_of(*shown):
    return "".join(x._repr_html_() for x in shown)


@pytest.mark.parametrize("blank", ["", " ", ..., None, "..."])
def test_a_blank_answer_shows_the_task_alone(blank):
    feedback = check("row-totals", blank)
    assert feedback.verdict is None and not feedback
    assert "Add up each row" in repr(feedback)


def test_no_card_gives_its_solution_or_hints_away(show):
    exercises = list(syllabus.everything())
    cards = show(page_of(*(x.check() for x in exercises))).locator(".tensorlab-exercise")
    for exercise, seen in zip(exercises, cards.all_inner_texts(), strict=True):
        secrets = [exercise.why, *exercise.hints]
        if isinstance(exercise, ex.WriteSpec | ex.PredictStrides):
            secrets.append(exercise.solution)
        for text in (seen, repr(exercise.check())):
            text = " ".join(text.split())
            assert exercise.task.replace("`", "") in text
            assert not [secret for secret in secrets if secret.replace("`", "") in text]


def test_hints_and_the_solution_open_one_at_a_time_with_no_kernel(show):
    page = show(page_of(check("row-totals", "ij->j")))
    assert "The smallest case" in page.inner_text("body")
    for title, said in [
        ("Hint 1", "counts rows"),
        ("Hint 2", "summed away"),
        ("Solution", "ij->i"),
    ]:
        assert page.locator("summary:visible").all_inner_texts()[-1] == title
        assert said not in page.inner_text("body")
        page.get_by_text(title).press("Enter")
        assert said in page.inner_text("body")


def test_what_people_write_stays_text(show):
    markup = "<img src=x>"
    ex.add(
        ex.Choose(markup, markup, [markup, "b"], "b", code=markup, hints=markup, why=markup),
        lesson=markup,
    )
    shown = check(markup, markup), check("syrk", markup), ex.hint(markup), ex.solution(markup)
    page = show(page_of(*shown, ex.progress()))
    assert page.locator("img").count() == 0 and markup in page.inner_text("body")


def test_a_student_at_the_repl(tmp_path):
    terminal = Terminal(tmp_path, rows=24)
    assert "Add up each row" in terminal.enter("exercise")
    terminal.enter("ij->j")
    assert "answer checks that spec" in terminal.bottom
    assert "adds up each column" in terminal.enter("answer")
    assert "Hint 2" not in terminal.enter("hint")
    assert "Hint 2" in terminal.enter("hint")
    assert "✓ Right" in terminal.enter("answer y[i] = A[i,j]")
    assert "by-hand" in terminal.enter("exercise")
    assert "answer thirteen" in terminal.enter("thirteen")
    assert "✓ Right" in terminal.enter("answer [13, 24]")
    assert "2 of 6 solved" in terminal.enter("exercises 1")
    for exercise in syllabus.everything():  # none of them scrolls
        assert terminal.enter(f"exercise {exercise.name}").startswith("tl> exercise")
    terminal.close()
    assert "2 of 6 solved" in repr(ex.progress(1))


def test_moving_among_exercises(user):
    enter = user()
    with pytest.raises(tl.TensorlabError, match="No exercise is open"):
        enter("hint")
    assert "max-pool" in enter("exercise Max Pool")
    assert "max-pool" in enter("exercise")
    enter("(a b) -> a 6 b=2 reduce=max")
    assert "✓ Right" in enter("answer")
    assert "stride-or-dilation" in enter("exercise")
    assert "conv-channels" in enter("exercise next")
    assert "fresh-strides" in enter("exercise 3")
    assert "(20, 5, 1)" in enter("solution")
    with pytest.raises(tl.TensorlabError, match="Put your answer after"):
        enter("answer")
    with pytest.raises(tl.TensorlabError, match="Did you mean diagonal"):
        enter("exercise diagnal")
