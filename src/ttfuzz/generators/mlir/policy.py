"""The probability of each choice of the MLIR generators."""


class TosaOdds:
    """Of several probabilities, each function draws one."""

    boolean = 0.15
    second_condition = 0.25
    ranked_condition = (0, 0, 0.7)
    no_control = near_limit = 0.3
    capture = carried_limit = 0.4
    control = 0.45
    operation_allowed = computed_condition = splat = 0.5
    past_limit = 0.6
    new_constant = (0.15, 0.15, 0.6)
    broadcast_axis = (0.1, 0.2, 0.5)


class MemoryOdds:
    """Of several probabilities, each function draws one."""

    result_dropped = compared_data = one_kind = 0.3
    mixed_widths = 0.4
    packs_halves = has_globals = 0.15
    packed = 0.7
    float_half = 0.6
    # An access through a function of the module, and a call of another module in its place.
    in_callee = (*[0] * 9, 0.4)
    external_call = (*[0] * 7, 0.25)
    address_by_counter = if_result = 0.4
    ordering_allowed = 0.45
    control_allowed = trips_from_argument = loop_result = 0.5
    address_with_offset = (0, 0.2, 0.4)
    # The memory of the last access again, or a second region of the last one's kind.
    as_before = (0, 0.8)
    control = (0.3, 0.3, 0.6)
    else_arm = (0, 0.5, 0.7)
    volatile = (0, 0.25, 0.6)
    plain = (0.7, 0.4, 0.15, 0)
    single_thread = (0, 0, 0, 0.3)
    graph_noalias = (0, 0.8)
    noalias = (0, 0, 0, 0.5)
