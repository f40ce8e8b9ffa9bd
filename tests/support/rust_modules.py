"""Finds which modules of a Rust crate use which, from the paths in its source. A module is a tuple of names."""

import re

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""", re.DOTALL
)
FILE_NAME = re.compile(r'"([\w/]+\.rs)"')
ATTRIBUTES = r"(?=[#pmu])((?:#\[[^\]]*\]\s*)*)"
VISIBILITY = r"(pub(?:\([^)]*\))?\s+)?"
MODULE = re.compile(rf"{ATTRIBUTES}{VISIBILITY}\bmod\s+(\w+)\s*([;{{])")
USE = re.compile(rf"{ATTRIBUTES}{VISIBILITY}\buse\s+([^;]+);")
DEFINITION = re.compile(r"\b(?:struct|enum|trait|type|fn|const|static)\s+(?=(\w+))")
PATH = re.compile(r"(?<![\w.])(?<!::)\w+(?:::\w+)*")


def is_for_tests(attributes):
    return re.search(r"cfg\((all\()?test\b", attributes)


def end_of_block(code, start):
    """Where the brace closes that opened just before `start`."""
    depth = 1
    for brace in re.finditer("[{}]", code[start:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return start + brace.start()
    raise ValueError("a block never closes")


def read_code(file):
    """Without comments and literals, except for the file names of `#[path]`."""
    return COMMENT_OR_LITERAL.sub(lambda it: it[0] if FILE_NAME.fullmatch(it[0]) else " ", file.read_text())


def imports(tree):
    """Each name that a `use` brings in, and its path: `a::{b, c as d}` gives b and d."""
    prefixes = [[]]
    path = []
    alias = None
    tokens = iter(re.findall(r"\w+|[{},*]", tree) + [","])
    for token in tokens:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = []
        elif token == "as":
            alias = next(tokens)
        elif token in ",}":
            if path:
                whole = prefixes[-1] + ([] if path == ["self"] else path)
                yield alias or whole[-1], whole
            path = []
            alias = None
            if token == "}":
                prefixes.pop()
        else:
            path.append(token)


class Module:
    def __init__(self, code):
        self.imported = {}
        self.globs = []
        self.used_paths = []
        for attributes, is_public, tree in USE.findall(code):
            if is_for_tests(attributes):
                continue
            for name, path in imports(tree):
                if name == "*":
                    self.globs.append(path[:-1])
                else:
                    self.imported[name] = path
                # To re-export a name is not to depend on it.
                if not is_public:
                    self.used_paths.append(path)
        body = USE.sub(" ", code)
        self.defined = set(DEFINITION.findall(body))
        paths = (text.split("::") for text in set(PATH.findall(body)))
        self.used_paths += [path for path in paths if len(path) > 1 or path[0] in self.imported]


class Crate:
    """Without its unit tests."""

    def __init__(self, root_file):
        self.folder = root_file.parent
        self.modules = {}
        self.add((), read_code(root_file))

    def add(self, name, code):
        while found := MODULE.search(code):
            attributes, _, child, opening = found.groups()
            is_inline = opening == "{"
            end = end_of_block(code, found.end()) + 1 if is_inline else found.end()
            if not is_for_tests(attributes):
                inner = code[found.end() : end - 1] if is_inline else self.read_module(name, child, attributes)
                self.add((*name, child), inner)
            code = code[: found.start()] + code[end:]
        self.modules[name] = Module(code)

    def read_module(self, parent, child, attributes):
        """If `#[path]` names a file for each processor, all of them count."""
        folder = self.folder.joinpath(*parent)
        names = FILE_NAME.findall(attributes)
        if not names:
            names = [f"{child}.rs" if (folder / f"{child}.rs").exists() else f"{child}/mod.rs"]
        return "\n".join(read_code(folder / name) for name in names)

    def resolve(self, name, path):
        """The module that defines what `path` means in module `name`, through any re-exports. None for another crate."""
        if not path:
            return name
        first, *rest = path
        starts = {"crate": (), "self": name, "super": name[:-1]}
        if first in starts:
            return self.resolve(starts[first], rest)
        if (*name, first) in self.modules:
            return self.resolve((*name, first), rest)
        module = self.modules[name]
        if first in module.defined or first == "*":
            return name
        if first in module.imported and module.imported[first][0] != first:
            return self.resolve(name, module.imported[first] + rest)
        return self.defining_glob(name, first)

    def defining_glob(self, name, item):
        for glob in self.modules[name].globs:
            if glob[0] in ("crate", "self", "super") or (*name, glob[0]) in self.modules:
                source = self.resolve(name, glob)
                if source is not None and item in self.modules[source].defined:
                    return source
        return None

    def dependencies(self):
        """The modules that each one uses. A module is part of those that contain it, so they do not count."""
        graph = {}
        for name, module in self.modules.items():
            used = {self.resolve(name, path) for path in module.used_paths} - {None}
            graph[name] = {other for other in used if other != name[: len(other)]}
        return graph


def cycles(graph):
    """The largest sets of nodes that all reach each other."""

    def reachable_from(start):
        reached = set()
        pending = list(graph[start])
        while pending:
            node = pending.pop()
            if node not in reached:
                reached.add(node)
                pending += graph[node]
        return reached

    reaches = {node: reachable_from(node) for node in graph}
    return {frozenset(other for other in reaches[node] if node in reaches[other]) for node in graph} - {frozenset()}
