"""Compiles and runs one cell, as a notebook would."""

import ast
import linecache
import re
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from io import StringIO
from types import CodeType

from . import imports, tasks

# What a cell that is not Python may have, for IPython to make sense of. A mere mistake does not load IPython.
_NOTEBOOK_SYNTAX = re.compile(
    r"""
      \A\s*^[ \t]                               # an indented cell
    | \A\s*(pip|ls|cd|cat|mkdir)[ ]             # a command without its %
    | ^[ \t]*([%!?]|>>>|In[ ]\[)                # a magic, a shell line, help, or a pasted prompt
    | =[ \t]*[%!]                               # one whose output is assigned
    | \?[ \t]*$                                 # help
    """,
    re.MULTILINE | re.VERBOSE,
)


def evaluate(source: str, filename: str, scope: dict[str, object]) -> object:
    """Returns the cell's value, or None if it has none."""
    source = StringIO(source.removeprefix("\ufeff"), newline=None).read()
    if "get_ipython()" in source:  # The cell comes from an exported notebook.
        imports.ipython_shell()
    try:
        steps = _prepare(source, filename)
    except SyntaxError:
        if not _NOTEBOOK_SYNTAX.search(source):
            raise
        steps = None
    if steps is None:
        steps = _prepare(_to_python(source), filename)
    if any(code.co_flags & CO_COROUTINE for code in steps):
        return tasks.run(_run_in_loop(steps, scope))
    value = None
    for code in steps:
        value = eval(code, scope)
    return value


def _prepare(source: str, filename: str) -> list[CodeType]:
    lines = StringIO(source).readlines()
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    # This lets tracebacks quote the cell. With no modification time, the entry is never checked against
    # a file.
    linecache.cache[filename] = (len(source), None, lines, filename)
    try:
        return _compile_steps(ast.parse(source, filename).body, lines, filename)
    except SyntaxError as error:
        if error.lineno:
            error.text = error.text or linecache.getline(filename, error.lineno)
        raise error.with_traceback(None) from None


def _to_python(source: str) -> str:
    """Has IPython turn a notebook's syntax into calls of its shell."""
    # IPython drops these, which would change the numbers of the other lines.
    blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
    transformed: str = imports.ipython_shell().transform_cell(source)
    return "\n" * blank_lines + transformed


async def _run_in_loop(steps: list[CodeType], scope: dict[str, object]) -> object:
    value = None
    for code in steps:
        if code.co_flags & CO_COROUTINE:
            value = await eval(code, scope)
        else:
            value = eval(code, scope)
    return value


def _compile_steps(body: list[ast.stmt], lines: list[str], filename: str) -> list[CodeType]:
    """Returns code objects to run in order. The last gives the cell's value.

    That value is the cell's final expression, unless a semicolon follows it, or whatever the cell returns.
    """
    last = body[-1] if body else None
    result = last.value if isinstance(last, ast.Expr) and not _ends_in_semicolon(last, lines) else None
    statements = body[:-1] if result else body
    if any(isinstance(node, ast.Return) for node in _top_level(statements)):
        ending = [ast.copy_location(ast.Return(result), result)] if result else []
        return [_compile_function([*statements, *ending], filename)]
    steps = [_compile(ast.Module(statements, []), filename)] if statements else []
    if result:
        steps.append(_compile(ast.Expression(result), filename))
    return steps


def _compile(tree: ast.Module | ast.Expression, filename: str) -> CodeType:
    mode = "exec" if isinstance(tree, ast.Module) else "eval"
    code: CodeType = compile(tree, filename, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def _ends_in_semicolon(statement: ast.stmt, lines: list[str]) -> bool:
    line = lines[(statement.end_lineno or statement.lineno) - 1]
    return line.encode()[statement.end_col_offset :].lstrip().startswith(b";")


def _top_level(nodes: list[ast.stmt] | Iterator[ast.AST]) -> Iterator[ast.AST]:
    """Yields the statements that run in the cell's own scope."""
    for node in nodes:
        if not isinstance(node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node
            yield from _top_level(ast.iter_child_nodes(node))


def _compile_function(body: list[ast.stmt], filename: str) -> CodeType:
    """Compiles a cell that uses `return` as a function whose names are all global."""
    for node in _top_level(body):
        if isinstance(node, ast.AnnAssign):
            node.simple = 0  # A function may not annotate a global as a simple name.

    def build(header: str, statements: list[ast.stmt]) -> CodeType:
        tree = ast.parse(f"{header} cell(): pass")
        vars(tree.body[0])["body"] = statements
        constants = _compile(ast.fix_missing_locations(tree), filename).co_consts
        return next(constant for constant in constants if isinstance(constant, CodeType))

    try:
        header = "def"
        draft = build(header, body)
    except SyntaxError:  # The cell may use await.
        header = "async def"
        draft = build(header, body)
    if draft.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
        raise SyntaxError("'yield' outside function")
    # The draft shows which names would be local. A second build declares those global.
    names = [*draft.co_varnames, *draft.co_cellvars]
    code = build(header, [ast.Global(names), *body]) if names else draft
    return code.replace(co_name="<module>")
