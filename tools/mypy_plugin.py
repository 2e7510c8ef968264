"""A mypy plugin that infers each argument of a NumPy or SciPy call once.

mypy infers an argument again for each overload, with that overload's parameter as the context. In
NumPy 2.6 an operator or a ufunc has dozens of overloads, so the time grows exponentially with the
nesting of an expression (https://github.com/python/mypy/issues/14718). The type of an array
expression does not depend on its context, so this plugin infers it without one. mypy still matches
that type against every overload.
"""

from collections.abc import Callable
from itertools import chain

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.options import Options
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext, Plugin
from mypy.types import CallableType, Type

type SignatureContext = FunctionSigContext | MethodSigContext
type SignatureHook = Callable[[SignatureContext], CallableType]
type CallContext = FunctionContext | MethodContext
type CallHook = Callable[[CallContext], Type]

_PACKAGES = ("numpy.", "scipy.")
_ARRAY_EXPRESSIONS = (
    nodes.CallExpr,
    nodes.ComparisonExpr,
    nodes.IndexExpr,
    nodes.OpExpr,
    nodes.UnaryExpr,
)


class ArgumentInferencePlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._last_call: tuple[object, ...] = ()
        self._inferred: set[nodes.Expression] = set()

    def get_function_signature_hook(self, fullname: str) -> SignatureHook | None:
        return self._infer_arguments if fullname.startswith(_PACKAGES) else None

    def get_method_signature_hook(self, fullname: str) -> SignatureHook | None:
        return self.get_function_signature_hook(fullname)

    def get_function_hook(self, fullname: str) -> CallHook | None:
        return self._restore_overrides if fullname.startswith(_PACKAGES) else None

    def get_method_hook(self, fullname: str) -> CallHook | None:
        return self.get_function_hook(fullname)

    def _restore_overrides(self, context: CallContext) -> Type:
        """mypy deletes the overrides after it has tried each member of a union argument."""
        checker = context.api
        assert isinstance(checker, TypeChecker)
        for argument in chain.from_iterable(context.args):
            if argument not in checker.expr_checker.type_overrides:
                _override_type(checker, argument)
        return context.default_return_type

    def _infer_arguments(self, context: SignatureContext) -> CallableType:
        """mypy calls this for each overload in turn. It leaves the signature unchanged."""
        checker = context.api
        assert isinstance(checker, TypeChecker)
        is_same_call = self._last_call == _identify_call(checker, context)
        inferred = self._inferred if is_same_call else set()
        # An overload's context omits the arguments for which it has no parameter.
        for argument in chain.from_iterable(context.args):
            if argument not in inferred:
                _override_type(checker, argument)
                inferred.add(argument)
        # Nested calls have overwritten these.
        self._last_call, self._inferred = _identify_call(checker, context), inferred
        return context.default_signature


def _identify_call(checker: TypeChecker, context: SignatureContext) -> tuple[object, ...]:
    """Return a key that changes with the call and with the narrowed types of its variables."""
    return context.context, checker.binder, checker.binder.version


def _override_type(checker: TypeChecker, expression: nodes.Expression) -> None:
    """Set the type of `expression`, unless it has an error, which mypy then reports as usual."""
    expression_checker = checker.expr_checker
    expression_checker.type_overrides.pop(expression, None)
    if isinstance(expression, nodes.ListExpr | nodes.TupleExpr):
        for item in expression.items:
            _override_type(checker, item)
    # The parameters of a lambda take their types from the context.
    elif isinstance(expression, _ARRAY_EXPRESSIONS) and not expression_checker.in_lambda_expr:
        with checker.msg.filter_errors() as watcher:
            inferred = expression_checker.accept(expression)
        if not watcher.has_new_errors() and not checker.current_node_deferred:
            expression_checker.type_overrides[expression] = inferred


def plugin(version: str) -> type[Plugin]:
    return ArgumentInferencePlugin
