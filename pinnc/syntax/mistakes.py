from pinnc.diagnostics import error
def check_tokens(tokens):
    depth = 0
    for t in tokens:
        depth += (t.text in "([") - (t.text in ")]")
        if depth > 50:
            raise error("more than 50 nested brackets", t.span, "name parts with `let`")
def explain(tokens, position, accepts, start):
    t = tokens[min(position, len(tokens) - 1)]
    return error(f"unexpected `{t.written}`" if position < len(tokens) else "the statement is unfinished", t.span)
