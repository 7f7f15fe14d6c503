"""A flag that is given twice never loses its first value in silence."""

import argparse
from typing import Any


class _Store(argparse.Action):
    """Joins the values of a flag that takes several, and refuses two of one that takes one."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", set())
        if self in given:
            before = getattr(namespace, self.dest)
            if self.nargs in ("+", "*"):
                values = [*before, *values]
            elif before != values:
                raise argparse.ArgumentError(self, "it is given twice, and takes one value")
        given.add(self)
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in (None, "store"):
            self.register("action", name, _Store)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        namespace, rest = super().parse_known_args(args, namespace)
        vars(namespace).pop("_given", None)
        return namespace, rest
