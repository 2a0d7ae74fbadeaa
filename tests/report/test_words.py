from ordeal.report.words import count


def test_a_noun_agrees_with_its_number():
    assert count(1, "retry") == "1 retry"
    assert [count(2, noun) for noun in ("retry", "replay", "class", "crash", "clean attempt")] == [
        *("2 retries", "2 replays", "2 classes", "2 crashes", "2 clean attempts")
    ]
    assert count(1200, "child", "children") == "1,200 children"
