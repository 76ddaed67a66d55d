"""The probability of each choice of the MLIR generators."""


class TosaOdds:
    boolean = new_constant = 0.15
    broadcast_axis = 0.2
    second_condition = 0.25
    capture = carried_limit = 0.4
    control = 0.45
    operation_allowed = computed_condition = 0.5


class MemoryOdds:
    """Of several probabilities, each function draws one."""

    address_with_offset = 0.2
    result_dropped = control = compared_data = 0.3
    address_by_counter = if_result = 0.4
    ordering_allowed = 0.45
    control_allowed = else_arm = trips_from_argument = loop_result = 0.5
    volatile = (0, 0.25, 0.6)
    plain = (0.7, 0.4, 0.15)
    single_thread = (0, 0, 0, 0.3)
    graph_noalias = (0, 0.8)
    noalias = (0, 0, 0, 0.5)
