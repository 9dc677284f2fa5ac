"""What someone who looks at a descent's losses would hold against its outcome."""


def contradicts(losses, outcome):
    """`losses` run up to the step that was named, on a surface whose lowest loss is zero."""
    now, lately, before = losses[-1], losses[-5:].max(), losses[-17:-8].max(initial=0)
    enough = len(losses) > 16
    if outcome == "descending":
        return now > losses[0] or (enough and now == lately > 30 * before)
    if outcome == "oscillating":
        still_falling = enough and lately == losses[-5] and 2 * lately < losses[-10:-5].max()
        return still_falling and lately < losses[0] and 30 * lately < before
    if outcome == "diverged":
        return now <= losses[-2] < float("inf")
    return now > 1e-5
