"""Every tensor that grounds a knowledge base: features, embeddings and networks."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError, listing, suggest
from contreason.knowledge.base import KnowledgeBase, Symbol, width_of
from contreason.knowledge.sorts import Sort
from contreason.knowledge.split import HeldOut
from contreason.models.chances import Chances
from contreason.models.complex import SPREAD, ComplEx
from contreason.models.encoders import load_weights
from contreason.models.images.vectors import ImageVectors
from contreason.models.magnitudes import Magnitudes
from contreason.models.memory import Memory
from contreason.models.perceptron import Perceptron
from contreason.models.vectors import FeatureVectors, Vectors
from contreason.settings.training import Settings

MAX_WEIGHTS = 50_000_000


class Networks(nn.Module):
    """`stored` is a `state()` to go on from; whatever it lacks is made new.

    The `absent` symbols get no network here. `tabulated` gives their logits for all rows. Outside
    training, `memories` stand in for a network on the atoms that lessons have settled.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        settings: Settings,
        held_out: HeldOut,
        predicates: Mapping[str, nn.Module],
        domains: Mapping[str, Tensor],
        stored: Mapping[str, Tensor],
        absent: Collection[str] = (),
    ) -> None:
        super().__init__()
        self.absent, self._settings = set(absent), settings
        self.tabulated: Callable[[str], Tensor | None] = lambda symbol: None
        self.derived: Callable[..., Tensor]
        """Gives the logits of a defined predicate, from those of the networks that it rests on."""
        self.chances = Chances(kb.definitions, stored)
        self.facts: dict[str, Memory] = {}
        """The entailed triples of each graph's relation. A run keeps its files, so not these."""
        self.memories = {
            name: Memory(**saved)
            for name in kb.symbols
            if name not in absent and (saved := section(stored, "memory", name))
        }
        learned = [s for s in kb.symbols.values() if s.is_learned and s.name not in absent]
        for name in predicates.keys() - {symbol.name for symbol in learned}:
            hint = suggest(name, (symbol.name for symbol in learned))
            raise InputError(f"there is no learned predicate '{name}'", None, hint)
        for sort_name, relations in kb.graphs.items():
            for name in [*domains.keys() & {sort_name}, *predicates.keys() & relations]:
                message = f"'{name}' belongs to a graph, which has its own embeddings and networks"
                raise InputError(message, kb.sorts[sort_name].span)
        self._kb, self.user_predicates, self.user_domains = kb, set(predicates), set(domains)
        self._vectors: dict[str, Vectors | ImageVectors] = {}
        self._networks: dict[str, nn.Module] = {}
        self.forms: dict[str, object] = {}
        """Of each predicate that has a perceptron: what it must share with others in a stack."""
        self.most_units = 1
        self.is_checked = False
        """Whether a NaN, or a module that cannot take its rows, is an `InputError` at once."""
        self.magnitudes = Magnitudes(kb, held_out, stored)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            for sort in kb.sorts.values():
                saved = section(stored, "domain", sort.name)
                if sort.name in domains:
                    self._vectors[sort.name] = Vectors(domains[sort.name])
                elif sort.images:
                    self._vectors[sort.name] = ImageVectors(sort, settings, saved)
                elif sort.features:
                    self._vectors[sort.name] = FeatureVectors(sort, held_out[sort.name], saved)
                else:
                    width = 2 * settings.graph_dimensions if sort.is_graph else settings.embedding
                    rows = torch.randn(len(sort), width) * (SPREAD if sort.is_graph else 1)
                    if saved:
                        rows[: len(saved["rows"])] = saved["rows"]
                    self._vectors[sort.name] = Vectors(nn.Parameter(rows))
            for symbol in learned:
                given = predicates.get(symbol.name)
                network = self._built_in(symbol, settings) if given is None else given
                if saved := section(stored, "symbol", symbol.name):
                    load_weights(network, saved)
                self._networks[symbol.name] = network
        # Lists, since a user's names need not be valid attribute names.
        self.parts = nn.ModuleList([*self._vectors.values(), *self._networks.values()])

    def rows(self, sort: str, ids: Tensor | slice) -> Tensor:
        """What the networks see of some individuals; with a slice, of all."""
        return self._vectors[sort].forward(ids)

    def relation(self, symbol: str) -> ComplEx:
        network = self._networks[symbol]
        assert isinstance(network, ComplEx)
        return network

    def perceptron(self, symbol: str) -> Perceptron:
        network = self._networks[symbol]
        assert isinstance(network, Perceptron)
        return network

    def new_rows(self, grown: Sort) -> Tensor:
        """What the networks see of the rows that a sort has gained."""
        vectors, first = self._vectors[grown.name], len(self._kb.sorts[grown.name])
        if grown.name in self.user_domains:
            raise InputError(
                f"the rows of '{grown.name}' came from Python, so no table can add any"
            )
        device = next(vectors.buffers()).device
        if grown.images:
            images = ImageVectors(grown, self._settings, vectors.stored()).to(device).eval()
            return images.forward(torch.arange(first, len(grown), device=device))
        added = replace(grown, columns=tuple(column[first:] for column in grown.columns))
        return FeatureVectors(added, frozenset(), vectors.stored()).rows.to(device)

    def seen(self, sort: str, rows: Tensor) -> Tensor:
        """What the networks see of rows from Python: features are scaled, and images encoded."""
        vectors, declared = self._vectors[sort], self._kb.sorts[sort]
        if isinstance(vectors, ImageVectors):
            _require_rows(declared, rows, vectors.pixels.shape[1:])
            return vectors.of_pixels(rows)
        if isinstance(vectors, FeatureVectors):
            _require_rows(declared, rows, (len(declared.features),))
            return vectors.of_numbers(declared, rows)
        if sort in self.user_domains or declared.source != "inputs":
            _require_rows(declared, rows, vectors.rows.shape[1:])
        return rows

    def with_rows(self, rows: Mapping[str, Tensor], tables: Mapping[str, Tensor]) -> Networks:
        """The same weights, with other `rows` for some sorts, and these `tables` of logits."""
        other = copy.copy(self)
        other._vectors = self._vectors | {sort: Vectors(some) for sort, some in rows.items()}
        other.tabulated = tables.get
        return other

    def value_logits(
        self, symbol: str, rows: Sequence[Tensor], shapes: Sequence[Sequence[int]] | None = None
    ) -> Tensor:
        """As `logits`, but always with a last dimension of values: false comes before true.

        Without `shapes`, the rows of the arguments go together, and the result is (rows, values).
        """
        logits = self.logits(
            symbol, rows, [(len(some),) for some in rows] if shapes is None else shapes
        )
        if self._kb.symbols[symbol].values is None:
            logits = torch.stack([torch.zeros_like(logits), logits], -1)
        return logits.reshape(-1, self._kb.symbols[symbol].size) if shapes is None else logits

    def recalled(self, symbol: str, ids: Sequence[Tensor], logits: Tensor) -> Tensor:
        """The network's `value_logits` for these individuals, with what is remembered of them."""
        for known in (known for known in (self.memories, self.facts) if symbol in known):
            logits = known[symbol].over(ids, logits)
        return logits

    def weights_of(self, kind: str, name: str) -> list[nn.Parameter]:
        """Of a `symbol`'s network, or of a `domain`'s embedding or encoder."""
        if kind == "symbol" and self._kb.symbols[name].is_defined:
            return self.chances.of(name)
        return list((self._networks if kind == "symbol" else self._vectors)[name].parameters())

    def forget_images(self) -> None:
        """Drops the images' vectors, which hold only until the weights move."""
        for vectors in self._vectors.values():
            if isinstance(vectors, ImageVectors):
                vectors.forget()

    def user_parts(self) -> tuple[dict[str, nn.Module], dict[str, Tensor]]:
        """The modules and tensors that the user gave."""
        modules = {name: self._networks[name] for name in self.user_predicates}
        return modules, {name: self.rows(name, slice(None)) for name in self.user_domains}

    def logits(
        self, symbol: str, rows: Sequence[Tensor], shapes: Sequence[Sequence[int]]
    ) -> Tensor:
        """The network on each argument's rows, laid out in shapes that broadcast together.

        A concept has one more dimension at the end, for its values. So has a function, which
        gives its real numbers in place of logits. The rows of a real argument are its numbers.
        """
        declared, network = self._kb.symbols[symbol], self._networks[symbol]
        values = () if declared.values is None else (declared.size,)
        values = (declared.width,) if declared.width else values
        if symbol not in self.user_predicates:
            if declared.is_real:
                rows = [self.magnitudes.standardised(symbol, *row) for row in enumerate(rows)]
            vectors = [_as_vectors(some, network.bias) for some in rows]
            if isinstance(network, Perceptron):
                built = network.forward(vectors, shapes)
            else:
                pairs = zip(vectors, shapes, strict=True)
                built = network(*(some.reshape(*shape, some.shape[1]) for some, shape in pairs))
            self.refuse_nan(symbol, built)
            built = self.magnitudes.restored(symbol, built) if declared.width else built
            return built if values else built.squeeze(-1)
        shape = torch.broadcast_shapes(*shapes)  # type: ignore[no-untyped-call]
        flat = [
            r.reshape((*place, *r.shape[1:]))
            .expand((*shape, *r.shape[1:]))
            .reshape(-1, *r.shape[1:])
            for r, place in zip(rows, shapes, strict=True)
        ]
        if declared.is_real:
            like = next(network.parameters(), torch.zeros(()))
            named = zip(flat, declared.domains, strict=True)
            flat = [some.to(like.dtype) if width_of(name) else some for some, name in named]
        output, wanted = self._called(declared, flat), (math.prod(shape), *values)
        is_transposed = output.shape == wanted[::-1] != wanted and min(wanted) > 1
        if output.numel() != math.prod(wanted) or is_transposed:
            raise InputError(
                f"the module of '{symbol}' must return {'values' if declared.width else 'logits'} "
                f"of shape {wanted}, not {tuple(output.shape)}",
                declared.span if declared.width else None,
            )
        self.refuse_nan(symbol, output)
        return torch.reshape(output, (*shape, *values))

    def _called(self, symbol: Symbol, arguments: Sequence[Tensor]) -> Tensor:
        try:
            output = self._networks[symbol.name](*arguments)
        except RuntimeError as error:
            if not self.is_checked or type(error) is not RuntimeError:
                raise
            given = " and ".join(f"{tuple(some.shape)} of {some.dtype}" for some in arguments)
            message = f"the module of '{symbol.name}' fails on {given or 'no arguments'}: {error}"
            raise InputError(message, symbol.span) from error
        if not isinstance(output, Tensor):
            message = f"the module of '{symbol.name}' must return a tensor"
            raise InputError(f"{message}, not a {type(output).__name__}", symbol.span)
        return output

    def refuse_nan(self, name: str, output: Tensor) -> None:
        symbol = self._kb.symbols[name]
        if self.is_checked and not symbol.is_real and output.isnan().any():
            hint = "look at its rows, and at its module"
            if not all(weights.isfinite().all() for weights in self.parameters()):
                hint = "an earlier step left weights that are not finite: lower the learning rate"
                hint += ", or find the gradient with torch.autograd.set_detect_anomaly(True)"
            raise InputError(f"the network of '{symbol.name}' gives NaN", symbol.span, hint)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """No gradients, and a user's dropout or batch norm in evaluation mode."""
        parts = [part for part in self.parts if not isinstance(part, Perceptron)]
        modes = [(m, m.training) for m in (self, *(m for part in parts for m in part.modules()))]
        self.training = False
        for part in parts:
            part.eval()
        self.forget_images()
        try:
            with torch.no_grad():
                yield
        finally:
            self.forget_images()
            for module, training in modes:
                module.training = training

    def state(self) -> dict[str, Tensor]:
        """What a run stores."""
        state = self.magnitudes.state() | self.chances.state()
        for name, vectors in self._vectors.items():
            state.update({f"domain/{name}//{k}": v for k, v in vectors.stored().items()})
        for name, network in self._networks.items():
            state.update({f"symbol/{name}//{k}": v for k, v in network.state_dict().items()})
        for name, memory in self.memories.items():
            state.update({f"memory/{name}//{k}": v for k, v in memory._asdict().items()})
        return {key: tensor.detach().cpu().clone().contiguous() for key, tensor in state.items()}

    def _built_in(self, symbol: Symbol, settings: Settings) -> nn.Module:
        if not symbol.in_graph:
            return self._perceptron(symbol, settings)
        # A joined grounding holds the vectors of its entities, and their product.
        self.most_units = max(self.most_units, 6 * settings.graph_dimensions)
        return ComplEx(settings.graph_dimensions)

    def _perceptron(self, symbol: Symbol, settings: Settings) -> Perceptron:
        if symbol.kind == "label" or any(
            sort.source == "inputs" and sort.name not in self.user_domains
            for sort in self._kb.argument_sorts(symbol.name)
        ):
            raise InputError(
                f"'{symbol.name}' needs data that this file does not have",
                symbol.span,
                "give its domain a source, pass its rows or shape from Python, or use a Circuit",
            )
        sorts = self._kb.argument_sorts(symbol.name)
        widths = [width_of(sort.name) or self._vectors[sort.name].width for sort in sorts]
        hidden = settings.hidden if symbol.hidden is None else symbol.hidden
        outputs = symbol.width or (1 if symbol.values is None else symbol.size)
        sizes = [sum(widths), *hidden, outputs] if widths else [outputs]
        if (weights := sum(a * b for a, b in pairwise(sizes))) > MAX_WEIGHTS:
            raise InputError(
                f"the network of '{symbol.name}' has {weights:,} weights, "
                f"and the limit is {MAX_WEIGHTS:,}",
                symbol.span,
                "make 'hidden' smaller, or pass a module from Python",
            )
        self.most_units = max(self.most_units, sum(sizes[1:]))
        if symbol.values is None and not symbol.is_real:
            self.forms[symbol.name] = tuple(sort.name for sort in sorts), *sizes
        return Perceptron(widths, hidden, outputs)


def _as_vectors(rows: Tensor, like: Any) -> Tensor:
    vectors = rows if rows.dim() == 2 else rows.reshape(len(rows), math.prod(rows.shape[1:]))
    return vectors.to(like)


def _require_rows(sort: Sort, rows: Tensor, shape: Sequence[int]) -> None:
    if rows.shape[1:] != tuple(shape):
        message = (
            f"a row of '{sort.name}' has the shape {tuple(shape)}, not {tuple(rows.shape[1:])}"
        )
        hint = f"its features are {listing(sort.features)}" if sort.features else None
        raise InputError(message, sort.span, hint)


def section(state: Mapping[str, Tensor], kind: str, name: str) -> dict[str, Tensor]:
    prefix = f"{kind}/{name}//"
    return {
        key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)
    }
