from collections.abc import Mapping, Sequence
from typing import Any

VERSION: str

class Rows:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __len__(self) -> int: ...
    def columns(self) -> list[tuple[str, str]]: ...
    def head(self, count: int) -> list[list[str]]: ...
    def renamed(self, names: Sequence[str]) -> Rows: ...

class Session:
    def __init__(self, device: str | None, memory_limit: str | None) -> None: ...
    def register(self, names: Sequence[str], source: Mapping[str, object]) -> None: ...
    def run(
        self,
        script: str,
        parameters: Mapping[str, object],
        tables: Sequence[tuple[Sequence[str], Mapping[str, object]]],
    ) -> Rows: ...

class Column:
    def __init__(self, source: object) -> None: ...

class Edges:
    def __init__(self, values: Column, sorter: Column | None, descending: bool) -> None: ...

class Function:
    def __init__(
        self,
        name: str,
        word: str | None,
        descending: bool = False,
        index_type: str = "Int64",
        param: float | None = None,
    ) -> None: ...

class Plan:
    inputs: list[tuple[int, bool]]
    key: str
    can_fail: bool
    gpu_rows: int
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...

class Tree:
    def __init__(
        self,
        nodes: Sequence[tuple[str, Sequence[int], Any]],
        literals: Column | None,
        device_name: str | None,
    ) -> None: ...
    def set_computed(self, node: int, example: Column) -> None: ...
    def plan(
        self, root: int, has_parent: bool, threads: int
    ) -> tuple[Plan, list[str] | None] | list[int] | None: ...

class Borrowed:
    address: int
    number_type: tuple[int, int, int]
    shape: list[int]
    strides: list[int] | None
    is_read_only: bool

class HostMemory:
    def __init__(self, size: int) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

class CardMemory:
    address: int
    def __init__(self, card: int, size: int) -> None: ...
    def lend(
        self,
        number_type: tuple[int, int],
        shape: Sequence[int],
        strides: Sequence[int],
        versioned: bool,
    ) -> object: ...

def borrow(capsule: object) -> Borrowed: ...
def datafusion_functions() -> tuple[list[Any], Any]: ...
def device_name(name: str | None) -> str: ...
def devices() -> list[str]: ...
def download(array: object, out: object) -> None: ...
def fill_window(
    function: Function, n: int, first: int, out: object, mirror: object, device: str | None
) -> None: ...
def may_vary(text: str) -> bool: ...
def remove_leftovers() -> None: ...
def search(
    x: Sequence[object],
    edges: Sequence[object] | Edges,
    sorter: object,
    out: object,
    side: str,
    descending: bool,
    assume_sorted: bool,
    is_time: bool,
    device: str | None,
) -> None: ...
def search_on_card(
    x: object, edges: object, out: object, side: str, descending: bool, assume_sorted: bool
) -> bool: ...
def select(arrays: Sequence[object], out: object, device: str | None) -> None: ...
