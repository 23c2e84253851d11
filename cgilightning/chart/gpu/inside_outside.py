"""The inside and outside passes as Triton kernels. `reference.py` states the same recurrence.

As on the CPU, values are probabilities in doubles, and each cell has its own power of two.

One program fills one sentence's chart for one term, a few spans of one width at a time. Its
threads share values through global memory, so a barrier stands between every write and the reads
of it. No program reads what another writes, and every sum is gathered by the thread that stores
it. There are thus no atomics, and every run gives the same sums.

`size` is a `launch.Sizes`, known at compile time. Cells and words are int64, as offsets need.
"""

import triton
import triton.language as tl

EMPTY = tl.constexpr(-(1 << 28))  # the exponent of a span that no symbol covers
# The part that a span plays in a phrasal rule.
_PARENT, _LEFT, _RIGHT = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)


@triton.jit
def cell(first_cell: tl.tensor, start: tl.tensor, end: tl.tensor) -> tl.tensor:
    return first_cell + ((end * (end - 1) >> 1) + start)


@triton.jit
def ratio(children: tl.tensor, parent: tl.tensor) -> tl.tensor:
    """2 ** (children - parent) as a double, or 0 if either exponent is `EMPTY`."""
    biased = tl.minimum(tl.maximum(children - parent + 1023, 0), 2046)
    return (tl.where(parent > EMPTY // 2, biased, 0).to(tl.int64) << 52).to(
        tl.float64, bitcast=True
    )


@triton.jit
def own_job(text: tl.tuple) -> tl.tuple:
    """This program's number in [terms, sentences], and its tokens, length and first cell."""
    job = text.jobs + 4 * tl.program_id(0)
    tokens, length = text.tokens + tl.load(job + 1), tl.load(job + 2).to(tl.int32)
    return tl.load(job), tokens, length, tl.load(job + 3)


@triton.jit
def _gather(rows: tl.tensor, columns: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Load a tile of three axes, with a warp's threads along the last, whose addresses are close.

    Without the first hint, Triton 3.6 spreads threads over the first axis, which is summed. The
    second rules out vector loads, so the first never changes what is read.
    """
    pointers = tl.multiple_of(tl.max_contiguous(rows + columns, [1, 2, 4]), [1, 1, 1])
    return tl.load(pointers, mask, 0)


@triton.jit
def _add(total: tl.tensor, terms: tl.tensor, size: tl.constexpr) -> tl.tensor:
    """Add a tile, along its first axis, in the semiring."""
    return tl.maximum(total, tl.max(terms, 0)) if size.viterbi else total + tl.sum(terms, 0)


@triton.jit
def _apply_words(
    flow: tl.tuple,
    values: tl.tensor,
    slots: tl.tensor,
    backward: tl.tuple,
    forward: tl.tuple,
    size: tl.constexpr,
) -> None:
    """Fill the groups' slots. Each side gives, by span, a functor's word, a cell and a factor."""
    depth = tl.arange(0, size.depth)[:, None, None] * size.groups
    for first in range(0, size.groups, size.rows):
        group = first + tl.arange(0, size.rows)[None, :]
        is_forward = tl.load(flow.forward + group) == 1
        word = tl.where(is_forward, forward[0][:, None], backward[0][:, None])
        source = tl.where(is_forward, forward[1][:, None], backward[1][:, None])
        factor = tl.where(is_forward, forward[2][:, None], backward[2][:, None])
        place, is_used = depth + group[None, :, :], (factor > 0)[None, :, :]
        emission = (flow.emission + word * (size.depth * size.groups))[None, :, :]
        row = (values + source * size.symbols)[None, :, :]
        weight = tl.load(flow.rule + place) * _gather(emission, place, is_used).to(tl.float64)
        terms = weight * _gather(row, tl.load(flow.source + place), is_used)
        tl.store(slots + group, factor * (tl.max(terms, 0) if size.viterbi else tl.sum(terms, 0)))


@triton.jit
def _apply_phrases(
    index: tl.tuple,
    chart: tl.tuple,
    slots: tl.tensor,
    spans: tl.tuple,
    reach: tl.tensor,
    role: tl.constexpr,
    size: tl.constexpr,
) -> None:
    """Fill the phrasal rules' slots, from children, or from parents and siblings.

    The third boundary of a rule's spans lies at most `reach` words from the span's own.
    """
    first_cell, length, start, end, own = spans
    for first in range(0, size.phrasal_rules, size.phrasal):
        number = first + tl.arange(0, size.phrasal)[None, :]
        is_rule = number < size.phrasal_rules
        rule = tl.load(index.phrasal_rule + number, is_rule, 0)
        left_symbol = tl.load(index.phrasal_left + number, is_rule, 0)
        right_symbol = tl.load(index.phrasal_right + number, is_rule, 0)
        result = tl.load(index.result + rule)
        is_forward = (tl.load(index.forward + rule) == 1)[None, :, :]
        total = tl.full((size.spans, size.phrasal), 0, tl.float64)
        for nearest in range(1, reach + 1, size.splits):
            step = nearest + tl.arange(0, size.splits)[:, None]
            if role == _PARENT:
                split = start[None, :] + step
                exists = (own > EMPTY)[None, :] & (split < end[None, :])
                one = cell(first_cell, start[None, :], split)
                other = cell(first_cell, split, end[None, :])
                left_width, right_width = step, reach + 1 - step
            elif role == _LEFT:
                far = end[None, :] + step
                exists = (own > EMPTY)[None, :] & (far <= length)
                one = cell(first_cell, start[None, :], far)
                other = cell(first_cell, end[None, :], far)
                left_width, right_width = (end - start)[None, :], step
            else:
                far = start[None, :] - step
                exists = (own > EMPTY)[None, :] & (far >= 0)
                one = cell(first_cell, far, end[None, :])
                other = cell(first_cell, far, start[None, :])
                left_width, right_width = step, (end - start)[None, :]
            exponent = tl.load(chart.exponent + one, exists, EMPTY)
            other_exponent = tl.load(chart.exponent + other, exists, EMPTY)
            if role == _PARENT:
                factor = ratio(exponent + other_exponent, own[None, :])[:, :, None]
                table, columns = chart.inside, left_symbol[None, :, :]
            else:
                factor = ratio(own[None, :] + other_exponent, exponent)[:, :, None]
                table, columns = chart.outside, result[None, :, :]
            other_columns = (left_symbol if role == _RIGHT else right_symbol)[None, :, :]
            # A one-word functor is applied with its group.
            functor_width = tl.where(is_forward, left_width[:, :, None], right_width[:, :, None])
            is_used = (factor > 0) & (is_rule[None, :, :] & (functor_width > 1))
            terms = factor * _gather((table + one * size.symbols)[:, :, None], columns, is_used)
            terms *= _gather(
                (chart.inside + other * size.symbols)[:, :, None], other_columns, is_used
            )
            total = _add(total, terms, size)
        slot = size.groups + (role == _RIGHT) * size.phrasal_rules + number
        tl.store(slots + slot, total * tl.load(chart.rule + rule), is_rule)
        if role == _LEFT:
            # The rule's derivative. Each use of a rule has one left child, so is counted once.
            row = (cell(first_cell, start, end) * size.symbols)[:, None]
            value = tl.load(chart.inside + row + left_symbol, (own > EMPTY)[:, None] & is_rule, 0)
            sums = slots + (size.slots - size.phrasal_rules) + number
            tl.store(sums, tl.load(sums, is_rule, 0) + total * value, is_rule)


@triton.jit
def _sum_slots(
    flow: tl.tuple, slots: tl.tensor, symbol: tl.tensor, size: tl.constexpr
) -> tl.tensor:
    """[spans, symbols]"""
    is_symbol = symbol < size.symbols
    total = tl.full((size.spans, size.rows), 0, tl.float64)
    for first in range(0, tl.max(tl.load(flow.slot_count + symbol, is_symbol, 0)), size.depth):
        rank = first + tl.arange(0, size.depth)[:, None, None]
        place = rank * size.symbols + symbol[None, :, :]
        slot = tl.load(flow.slots + place, is_symbol[None, :, :], -1)
        total = _add(total, _gather(slots[None, :, :], slot, slot >= 0), size)
    return total


@triton.jit
def _own_slots(chart: tl.tuple, size: tl.constexpr) -> tl.tensor:
    """[spans, 1]: this program's rows of working memory."""
    row = tl.program_id(0).to(tl.int64) * size.spans + tl.arange(0, size.spans)
    return chart.slots + row[:, None] * size.slots


@triton.jit
def inside(
    index: tl.tuple, flow: tl.tuple, text: tl.tuple, chart: tl.tuple, size: tl.constexpr
) -> None:
    """Fill `chart.inside` and `chart.exponent`."""
    _, tokens, length, first_cell = own_job(text)
    slots, lanes = _own_slots(chart, size), tl.arange(0, size.rows)[None, :]
    unscaled = slots + size.groups + size.phrasal_rules

    for first in range(0, length, size.spans):
        position = first + tl.arange(0, size.spans)[:, None]
        is_word, own = position < length, cell(first_cell, position, position + 1)
        emission = chart.emission + tl.load(tokens + position, is_word, 0) * size.categories
        as_argument = text.by_kind + tl.load(text.kinds + own, is_word, 0) * size.symbols
        for first_symbol in range(0, size.symbols, size.rows):
            symbol = first_symbol + lanes
            category = tl.load(index.symbol_category + symbol, symbol < size.symbols, 0)
            is_entry = is_word & (symbol < size.symbols)
            value = tl.load(emission + category, is_entry, 0).to(tl.float64)
            value *= tl.load(as_argument + symbol, is_entry, 0)
            tl.store(chart.inside + own * size.symbols + symbol, value, is_entry)
        tl.store(chart.exponent + own, 0, is_word)
    tl.debug_barrier()

    for width in range(2, length + 1):
        for first in range(0, length - width + 1, size.spans):
            start = first + tl.arange(0, size.spans)
            end = start + width
            is_span, span = end <= length, cell(first_cell, start, end)
            weight = tl.load(text.by_span + span, is_span, 0)
            by_kind = text.by_kind + tl.load(text.kinds + span, is_span, 0)[:, None] * size.symbols
            # The span without its last word, and without its first.
            head, tail, is_allowed = span - end + 1, span + 1, weight > 0
            head_exponent = tl.load(chart.exponent + head, is_allowed, EMPTY)
            tail_exponent = tl.load(chart.exponent + tail, is_allowed, EMPTY)
            scale = tl.maximum(head_exponent, tail_exponent)
            if size.phrasal_rules > 0:
                for nearest in range(2, width - 1, 4 * size.splits):
                    step = nearest + tl.arange(0, 4 * size.splits)[:, None]
                    split, exists = start[None, :] + step, is_allowed[None, :] & (step < width - 1)
                    left = chart.exponent + cell(first_cell, start[None, :], split)
                    right = chart.exponent + span[None, :] + step
                    both = tl.load(left, exists, EMPTY) + tl.load(right, exists, EMPTY)
                    scale = tl.maximum(scale, tl.max(both, 0))
                scale = tl.where(scale > EMPTY // 2, scale, EMPTY)
                spans = first_cell, length, start, end, scale
                _apply_phrases(index, chart, slots, spans, width - 1, _PARENT, size)
            backward = tl.load(tokens + end - 1, is_span, 0), head, ratio(head_exponent, scale)
            forward = tl.load(tokens + start, is_span, 0), tail, ratio(tail_exponent, scale)
            _apply_words(flow, chart.inside, slots, backward, forward, size)
            tl.debug_barrier()

            peaks = tl.full((size.spans, size.rows), 0, tl.float64)
            for first_symbol in range(0, size.symbols, size.rows):
                symbol = first_symbol + lanes
                total = _sum_slots(flow, slots, symbol, size) * weight[:, None]
                total *= tl.load(by_kind + symbol, symbol < size.symbols, 0)
                tl.store(unscaled + symbol, total, symbol < size.symbols)
                peaks = tl.maximum(peaks, total)
            peak = tl.max(peaks, 1)
            shift = (peak.to(tl.int64, bitcast=True) >> 52).to(tl.int32) - 1022
            tl.store(chart.exponent + span, tl.where(peak > 0, scale + shift, EMPTY), is_span)
            tl.debug_barrier()

            factor, row = ratio(0, shift)[:, None], chart.inside + span[:, None] * size.symbols
            for first_symbol in range(0, size.symbols, size.rows):
                symbol = first_symbol + lanes
                is_phrase = is_span[:, None] & (symbol < size.symbols)
                tl.store(row + symbol, factor * tl.load(unscaled + symbol, is_phrase, 0), is_phrase)
            tl.debug_barrier()


@triton.jit
def outside(
    index: tl.tuple,
    flow: tl.tuple,
    text: tl.tuple,
    chart: tl.tuple,
    roots: tl.tensor,
    marginals: tl.tensor,
    size: tl.constexpr,
) -> None:
    """Fill `chart.outside`, the derivative by each entry before its span weights, and `marginals`.

    `roots` is [terms, sentences, symbols]: the derivative by each entry of the top cell.
    The last slots of each row, which must start at zero, sum the phrasal rules' derivatives.
    """
    job, tokens, length, first_cell = own_job(text)
    slots, lanes = _own_slots(chart, size), tl.arange(0, size.rows)[None, :]

    for slack in range(length):
        width = length - slack
        for first in range(0, slack + 1, size.spans):
            start = first + tl.arange(0, size.spans)
            end = start + width
            is_span, span = end <= length, cell(first_cell, start, end)
            own = tl.load(chart.exponent + span, is_span, EMPTY)
            weight = tl.load(text.by_span + span, is_span & (end - start > 1), 1)[:, None]
            by_kind = text.by_kind + tl.load(text.kinds + span, is_span, 0)[:, None] * size.symbols
            if size.phrasal_rules > 0:
                spans = first_cell, length, start, end, own
                _apply_phrases(index, chart, slots, spans, slack - first, _LEFT, size)
                last = tl.minimum(first + size.spans - 1, slack)
                _apply_phrases(index, chart, slots, spans, last, _RIGHT, size)
            # The span with the word after it, and with the word before it.
            has_next, has_previous = end < length, is_span & (start > 0)
            factor = ratio(own, tl.load(chart.exponent + span + end, has_next, EMPTY))
            backward = tl.load(tokens + end, has_next, 0), span + end, factor
            factor = ratio(own, tl.load(chart.exponent + span - 1, has_previous, EMPTY))
            forward = tl.load(tokens + start - 1, has_previous, 0), span - 1, factor
            _apply_words(flow, chart.outside, slots, backward, forward, size)
            tl.debug_barrier()

            shares = tl.full((size.spans, size.rows), 0, tl.float64)
            for first_symbol in range(0, size.symbols, size.rows):
                symbol = first_symbol + lanes
                entry = span[:, None] * size.symbols + symbol
                is_entry = is_span[:, None] & (symbol < size.symbols)
                value = tl.load(chart.inside + entry, is_entry, 0)
                is_root = symbol < tl.where(slack == 0, size.symbols, 0)
                outer = tl.load(roots + job * size.symbols + symbol, is_root, 0)
                # Nothing bounds the derivative by an entry of zero, and no count depends on it.
                outer = tl.where(value > 0, outer + _sum_slots(flow, slots, symbol, size), 0)
                shares += outer * value
                outer *= weight * tl.load(by_kind + symbol, is_entry, 0)
                tl.store(chart.outside + entry, outer, is_entry)
            tl.store(marginals + span, tl.sum(shares, 1), is_span)
            tl.debug_barrier()


@triton.jit(do_not_specialize=["token_count", "cell_count"])
def functor_derivatives(
    index: tl.tuple,
    places: tl.tensor,
    chart: tl.tuple,
    found: tl.tensor,
    token_count: tl.tensor,
    cell_count: tl.tensor,
    size: tl.constexpr,
) -> None:
    """`found[token, rule]`: the derivative by rule times emission, with the token as the functor.

    `places` is [tokens, 3]: position, sentence length and first cell. The grid is blocks of tokens
    by blocks of rules by sides.
    """
    token = tl.program_id(0).to(tl.int64) * size.spans + tl.arange(0, size.spans)[None, :]
    is_token, is_forward = token < token_count, tl.program_id(2) == 1
    position = tl.load(places + 3 * token, is_token, 0).to(tl.int32)
    length = tl.load(places + 3 * token + 1, is_token, 0).to(tl.int32)
    first_cell = tl.load(places + 3 * token + 2, is_token, 0)
    reach = tl.where(is_forward, length - 1 - position, position)  # of the argument, in words
    rule = tl.program_id(1) * size.rows + tl.arange(0, size.rows)[None, :]
    rule += tl.where(is_forward, size.backward_rules, 0)
    is_rule = rule < tl.where(is_forward, size.rules, size.backward_rules)
    result = tl.load(index.result + rule, is_rule, 0)[None, :, :]
    symbol = tl.load(index.argument + rule, is_rule, 0)[None, :, :]

    total, longest = tl.full((size.spans, size.rows), 0, tl.float64), tl.max(reach)
    for _ in range(size.terms):
        for nearest in range(1, longest + 1, size.splits):
            width = nearest + tl.arange(0, size.splits)[:, None]
            start = tl.where(is_forward, position, position - width)
            end = start + width + 1
            parent = cell(first_cell, start, end)
            argument = tl.where(is_forward, parent + 1, parent - end + 1)
            exponent = tl.load(chart.exponent + argument, width <= reach, EMPTY)
            factor = ratio(exponent, tl.load(chart.exponent + parent, width <= reach, EMPTY))
            is_used = (factor > 0)[:, :, None] & is_rule[None, :, :]
            outer = _gather((chart.outside + parent * size.symbols)[:, :, None], result, is_used)
            inner = _gather((chart.inside + argument * size.symbols)[:, :, None], symbol, is_used)
            total += tl.sum(outer * factor[:, :, None] * inner, 0)
        first_cell += cell_count
    row = tl.program_id(0).to(tl.int64) * size.spans + tl.arange(0, size.spans)[:, None]
    tl.store(
        found + row * (size.rules + size.symbols + 1) + rule, total, (row < token_count) & is_rule
    )
