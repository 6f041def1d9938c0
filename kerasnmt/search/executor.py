"""Runs a traced loop's body as a plain list of ops on one thread.

TensorFlow's usual executor schedules each of a step's few hundred small ops by itself, which costs
a third of the time for one sentence. The kernels still use their own threads.
"""

from collections.abc import Iterator

import tensorflow as tf

_LOOPS = ("While", "StatelessWhile")
_EXECUTOR = tf.compat.v1.AttrValue(s=b"SINGLE_THREADED_EXECUTOR")


def run_in_order(loop: tf.Operation) -> None:
    """Leaves the loop as it is if it calls functions other than loops.

    That executor would wait for such a call on a thread of the pool that has to run it.
    """
    callers = [op for op in _with_nested(loop) if op.type in _LOOPS or _calls_a_function(op)]
    if any(op.type not in _LOOPS for op in callers):
        return
    for op in callers:
        # There is no public way to choose an executor for less than a whole graph.
        op._set_attr("_lower_using_switch_merge", tf.compat.v1.AttrValue(b=False))
        for name in ("cond", "body"):
            function = op.get_attr(name)
            function.attr["_executor"].CopyFrom(_EXECUTOR)
            op._set_attr(name, tf.compat.v1.AttrValue(func=function))


def _with_nested(op: tf.Operation) -> Iterator[tf.Operation]:
    yield op
    if op.type in _LOOPS:
        for inner in op._body_graph.get_operations():
            yield from _with_nested(inner)


def _calls_a_function(op: tf.Operation) -> bool:
    return any("func" in attribute.type for attribute in op.op_def.attr)
